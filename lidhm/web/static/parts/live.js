// The live view, and everything else that a screen with a Capture button needs.
import { api, get } from "./api.js";
import { attempt, choose } from "./dialogs.js";
import { button, fill, h, icon, pause } from "./dom.js";
import { AT_THE_INSTRUMENT, refreshStatus, runJob, status } from "./status.js";
import { age, capitalised, count } from "./words.js";

const REST_AFTER_MS = 90_000; // the LED warms the sample, so an unwatched live view goes dark

export function liveView(signal) {
  const picture = h("img", { alt: "Live view", hidden: true });
  const [cover, hints] = [h("div.cover", "Starting the live view"), h("div.hints")];
  let touched = performance.now();
  for (const event of ["pointerdown", "keydown"]) addEventListener(event, () => (touched = performance.now()), { signal });

  function dark(...message) {
    picture.hidden = true;
    fill(cover, message);
    fill(hints);
  }

  async function refresh() {
    if (document.hidden || performance.now() - touched > REST_AFTER_MS) return dark("The live view is resting. Touch to wake it.");
    const preview = await api("POST", "preview", undefined, signal);
    if (!preview) return;
    Object.assign(picture, { src: preview.picture, hidden: false });
    fill(cover);
    fill(hints, hint("Exposure", preview.exposure_hint, preview.exposure_ok), hint("Cell density", preview.density_hint, preview.density_ok));
  }

  (async () => {
    while (!signal.aborted) {
      await refresh().catch((error) => (dark(icon("warning"), error.message), pause(2500)));
      await pause(400);
    }
  })();
  return h("section.live", h("div.stage", picture, cover, status.simulated && slideButton()), hints);
}

const hint = (name, text, good) => h("p", icon(good ? "check" : "warning"), h("span", h("small", name), text));

function slideButton() {
  const label = () => `Simulated slide: ${status.slide}`;
  const element = button(label(), () => attempt(async () => {
    const options = status.slides.map((value) => ({ label: capitalised(value), value, current: value === status.slide }));
    const slide = await choose("Simulated slide", options);
    if (!slide) return;
    await api("POST", "simulator", { slide });
    await refreshStatus();
    element.textContent = label();
  }), { kind: "slide" });
  return element;
}

// The physical button captures what the instrument's own screen shows, for as long as it is shown.
export function armButton(signal, order) {
  const send = (order) => AT_THE_INSTRUMENT && !document.hidden && api("PUT", "button", order).catch(() => {});
  const arm = () => send(order);
  const timer = setInterval(() => document.querySelector("dialog.working") || arm(), 2000);
  signal.addEventListener("abort", () => (clearInterval(timer), send({})));
  arm();
  return arm;
}

export const capture = (order) => runJob(() => api("POST", "captures", order));

export function uploadButton(order, label = "Upload a hologram") {
  const input = h("input", { type: "file", multiple: true, hidden: true, onchange: () => runJob(send) });
  function send() {
    const [form, files] = [new FormData(), [...input.files]];
    input.value = "";
    if (files.reduce((sum, file) => sum + file.size, 0) > status.upload_limit_bytes) {
      throw new Error(`An upload can be ${status.upload_limit_bytes / 1e6} MB at most.`);
    }
    for (const file of files) form.append(/\.json$/i.test(file.name) ? "sidecar" : "frame", file);
    form.append("order", JSON.stringify(order));
    return api("POST", "uploads", form);
  }
  return [button(label, () => input.click(), { kind: "quiet", symbol: "upload" }), input];
}

export function field(label, value, placeholder, onclick) {
  return h("button.field", { onclick, disabled: !onclick },
    h("span", h("small", label), value ? h("b", value) : h("i", placeholder)), onclick && icon("next"));
}

export const describeCalibration = (calibration) =>
  [calibration.simulated && "Simulated", count(calibration.cell_count, "cell"), age(calibration.created)].filter(Boolean).join(" · ");

export async function chooseCalibration(current, simulated) {
  const usable = (await get("calibrations")).filter((each) => each.usable && (simulated || !each.simulated));
  if (!usable.length) return void (location.hash = "#/calibrate");
  return choose("Calibration", usable.map((each) => (
    { label: each.name, detail: describeCalibration(each), value: each.name, current: each.name === current }
  )));
}
