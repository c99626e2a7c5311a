// The instrument's date, time and zone: always in view, and asked for after a boot that lost them.
import { api, get, once } from "./api.js";
import { attempt, choose, dialog } from "./dialogs.js";
import { button, fill, h, icon, iconButton } from "./dom.js";
import { ownScreen, status } from "./state.js";
import { announce, onStatus, refreshStatus } from "./status.js";

export const UNSET = "The clock is not set. Touch it at the edge of the screen, or records get wrong dates.";
const READ_EVERY_MS = 15_000;

export const clock = { trusted: true };
let aheadMs = 0; // of this browser's steady timer, which setting the time does not move

// A wall clock's reading is held as the Date that shows it in UTC.
function wall(zone) {
  const text = new Date(performance.now() + aheadMs).toLocaleString("sv", { timeZone: zone ?? undefined });
  return new Date(`${text.replace(" ", "T")}Z`);
}

const show = (date, options) => date.toLocaleString("en-GB", { timeZone: "UTC", ...options });
export const timeNow = () => show(wall(clock.zone), { timeStyle: "short" });
export const dateNow = () => show(wall(clock.zone), { dateStyle: "medium" });
export const placeOf = (zone) => zone.replaceAll("_", " ").replaceAll("/", " / ");

function take(fresh) {
  const changed = fresh.trusted !== clock.trusted;
  Object.assign(clock, fresh);
  aheadMs = Date.parse(fresh.now) - performance.now();
  drawFace();
  if (changed) announce();
}

const face = h("button.clock", { type: "button", ariaLabel: "Date and time", onclick: () => attempt(setClock) });

function drawFace() {
  face.disabled = !clock.settable;
  face.classList.toggle("unset", !clock.trusted);
  fill(face, h("b", timeNow()), clock.trusted ? dateNow() : "Not set");
}

export function watchClock(parent) {
  const read = () => once("GET", "clock").then(take, () => {});
  let known;
  parent.append(face);
  onStatus(new AbortController().signal, async () => {
    const [before, now] = [known, { session: status.session, zone: status.zone }];
    known = now;
    if (now.session === before?.session && now.zone === before?.zone) return;
    await read();
    if (!clock.trusted && ownScreen() && now.session !== before?.session) attempt(setClock);
  });
  setInterval(read, READ_EVERY_MS);
}

const PARTS = [
  ["Day", { day: "numeric" }, (date, by) => date.setUTCDate(around(date.getUTCDate() - 1 + by, daysIn(date)) + 1)],
  ["Month", { month: "short" }, (date, by) => moveTo(date, date.getUTCFullYear(), around(date.getUTCMonth() + by, 12))],
  ["Year", { year: "numeric" }, (date, by) => moveTo(date, date.getUTCFullYear() + by, date.getUTCMonth())],
  ["Hour", { hour: "2-digit" }, (date, by) => date.setUTCHours(around(date.getUTCHours() + by, 24))],
  ["Minute", { minute: "2-digit" }, (date, by) => date.setUTCMinutes(around(date.getUTCMinutes() + by, 60))],
];
const around = (value, count) => (value + count) % count;
const daysIn = (date) => new Date(Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + 1, 0)).getUTCDate();
const moveTo = (date, year, month) => date.setUTCFullYear(year, month, Math.min(date.getUTCDate(), daysIn(new Date(Date.UTC(year, month)))));

export async function setClock() {
  if (document.querySelector("dialog.setting")) return;
  let [zone, shiftMs] = [clock.zone ?? "UTC", 0];
  const reading = () => new Date(wall(zone).getTime() + shiftMs);
  const values = PARTS.map(() => h("b"));
  const place = h("b");

  function draw() {
    PARTS.forEach(([, format], index) => (values[index].textContent = show(reading(), format).padStart(2, "0")));
    place.textContent = placeOf(zone);
  }

  function stepper([name, , move], index) {
    const step = (by) => {
      const [date, before] = [reading(), reading().getTime()];
      shiftMs += move(date, by) - before;
      draw();
    };
    const [later, earlier] = [iconButton("plus", `${name}: later`, () => step(1)), iconButton("minus", `${name}: earlier`, () => step(-1))];
    return h("div", h("small", name), !clock.from_network && later, values[index], !clock.from_network && earlier);
  }

  // A time that was put in by hand stays as it reads. Otherwise it is the same moment in the new zone.
  async function changeZone() {
    const chosen = await chooseZone(zone);
    if (chosen && shiftMs) shiftMs += wall(zone) - wall(chosen);
    zone = chosen ?? zone;
    draw();
  }

  async function save(close) {
    take(await api("PUT", "clock", { zone, time: clock.from_network ? null : reading().toISOString().slice(0, 19) }));
    close();
    await refreshStatus();
  }

  const timer = setInterval(draw, 1000);
  draw();
  await dialog("setting", (close) => [
    h("h2", clock.trusted ? "Date and time" : "Check the date and time"),
    h("small", clock.from_network ? "The time comes from the network. Choose where you are." : "Records are dated by this clock. With no network, it stops while the power is off."),
    h("button.field", { onclick: () => attempt(changeZone) }, h("span", h("small", "Time zone"), place), icon("next")),
    h("div.steppers", PARTS.map(stepper)),
    h("footer", button(clock.trusted ? "Cancel" : "Not now", () => close()), button("Set clock", () => attempt(() => save(close)), { kind: "primary" })),
  ], { modal: true });
  clearInterval(timer);
}

async function chooseZone(current) {
  const zones = await get("clock/zones");
  const regionOf = (zone) => zone.split("/")[0];
  const region = await choose("Region", [...new Set(zones.map(regionOf))].map((value) => ({ label: value, value, current: value === regionOf(current) })), "grid");
  if (!region || zones.includes(region)) return region;
  return choose(`Nearest city in ${region}`, zones.filter((zone) => regionOf(zone) === region).map((value) => (
    { label: placeOf(value.slice(region.length + 1)), value, current: value === current }
  )), "grid");
}
