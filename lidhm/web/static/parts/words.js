// How records, counts and dates read on every screen. Times are the instrument's, wherever the browser is.
import { h } from "./dom.js";
import { status } from "./state.js";

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const gigabytes = (bytes) => `${(bytes / 1e9).toFixed(1)} GB`;
export const nameOf = (record) => record.sample_id || `Record ${record.number}`;
export const outcomeOf = (record) => record.reviewed ?? record.automatic;
export const pathOf = (record) => `${record.kind === "donor" ? "donors" : "records"}/${record.number}`;
export const keyOf = ({ field, cell }) => `${field}/${cell}`;
export const isSmear = (record) => record.kind === "smear";
export const capitalised = (text) => text[0].toUpperCase() + text.slice(1).replaceAll(/[_-]/g, " ");

export const zone = () => status.zone ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
const formats = new Map(); // making one takes longer than a hundred uses

function format(time, options) {
  const key = JSON.stringify([zone(), options]);
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat("en-GB", { ...options, timeZone: zone() }));
  return formats.get(key).format(new Date(time));
}

export const day = (time) => format(time, { day: "numeric", month: "short" });
export const clock = (time) => format(time, { timeStyle: "short" });
export const moment = (time) => `${day(time)} ${format(time, { year: "numeric" })}, ${clock(time)}`;

export function age(time) {
  const midnight = (when) => Date.parse(format(when, { dateStyle: "short" }).split("/").reverse().join("-"));
  const days = Math.round((midnight(Date.now()) - midnight(time)) / 86_400_000);
  return days < 1 ? "made today" : `${count(days, "day")} old`;
}

export function particulars(record) {
  const parts = [record.sample_id && `Record ${record.number}`, moment(record.created), record.operator];
  return parts.filter(Boolean).join(" · ");
}

export function fieldsCounted({ fields, fields_counted: counted, smear }) {
  const all = count(fields, smear ? "photograph" : "field");
  return counted && counted < fields ? `${counted} of ${all}` : all;
}

export const smearBadge = (record) => isSmear(record) && h("span.badge.smear", "Smear");
export const simulatedBadge = (thing) => thing.simulated && h("span.badge.simulated", "Simulated");

const STATUSES = { detected: "Detected", not_detected: "Not detected", withheld: "Withheld", invalid: "Unusable" };

export const outcomePill = (outcome) => h(`span.pill.${outcome.status}`, STATUSES[outcome.status]);

export function statusPill(record) {
  const outcome = outcomeOf(record);
  if (record.kind === "donor") return h("span.pill", "Donor");
  if (record.recounting) return h("span.pill", "Counting");
  return outcome ? outcomePill(outcome) : h("span.pill", record.state === "failed" ? "No result" : "Analysing");
}

export const amount = (outcome) => h("span.amount", outcome?.ci95_pct && [h("b", outcome.words.parasitemia), h("small", outcome.words.interval)]);
