// How records, counts and dates read on every screen.
import { h } from "./dom.js";

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const gigabytes = (bytes) => `${(bytes / 1e9).toFixed(1)} GB`;
export const nameOf = (record) => record.sample_id || `Record ${record.number}`;
export const outcomeOf = (record) => record.reviewed ?? record.automatic;
export const recounting = (record, cells) => record.state === "updating" && !record.reviewed && cells.some((cell) => cell.infected !== null);
export const pathOf = (record) => `${record.kind === "donor" ? "donors" : "records"}/${record.number}`;
export const capitalised = (text) => text[0].toUpperCase() + text.slice(1).replaceAll(/[_-]/g, " ");

const DAY = { day: "numeric", month: "short" };
export const day = (time) => new Date(time).toLocaleDateString("en-GB", DAY);
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB", { timeStyle: "short" });
export const moment = (time) => `${day(time)} ${new Date(time).getFullYear()}, ${clock(time)}`;

export function age(time) {
  const days = Math.round((new Date().setHours(12, 0, 0, 0) - new Date(time).setHours(12, 0, 0, 0)) / 86_400_000);
  return days < 1 ? "made today" : `${count(days, "day")} old`;
}

export function particulars(record) {
  const parts = [record.sample_id && `Record ${record.number}`, moment(record.created), record.operator];
  return parts.filter(Boolean).join(" · ");
}

export const simulatedBadge = (thing) => thing.simulated && h("span.badge.simulated", "Simulated");

const STATUSES = { detected: "Detected", not_detected: "Not detected", withheld: "Withheld", invalid: "Unusable" };

export function statusPill(record) {
  const outcome = outcomeOf(record);
  if (record.kind === "donor") return h("span.pill", "Donor");
  if (!outcome) return h("span.pill", record.state === "failed" ? "No result" : "Analysing");
  return h(`span.pill.${outcome.status}`, STATUSES[outcome.status]);
}
