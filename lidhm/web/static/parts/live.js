// The live view, and everything else that a screen with a Capture button needs.
import { plain } from "./advice.js";
import { api, get, once } from "./api.js";
import { attempt, choose, confirm } from "./dialogs.js";
import { button, fill, go, h, icon, pause } from "./dom.js";
import { uploadFromDrive } from "./drives.js";
import { KIOSK, onStatus, refreshStatus, runJob, status } from "./status.js";
import { age, capitalised, count } from "./words.js";

export { armButton } from "./sample.js";

const REST_AFTER_MS = 90_000; // the LED warms the sample, so an unwatched live view goes dark
const STALE_AFTER_MS = 8000;

export function liveView(signal) {
  const picture = h("img", { alt: "Live view", hidden: true });
  const [cover, hints] = [h("div.cover", "Starting the live view"), h("div.hints")];
  let [touched, seen] = [performance.now(), performance.now()];
  for (const event of ["pointerdown", "keydown"]) addEventListener(event, () => (touched = performance.now()), { signal });

  function dark(...message) {
    picture.hidden = true;
    fill(cover, message);
    fill(hints);
  }

  async function refresh() {
    if (document.hidden || performance.now() - touched > REST_AFTER_MS) return dark("The live view is resting. Touch to wake it.");
    const view = await once("POST", "preview", { signal });
    if (!view) {
      if (status.job?.state === "running") dark("The instrument is busy.");
      else if (!picture.hidden && performance.now() - seen > STALE_AFTER_MS) dark("Waiting for the camera");
      return;
    }
    seen = performance.now();
    Object.assign(picture, { src: view.picture, hidden: false });
    fill(cover);
    fill(hints,
      hint(view.exposure_ok ? `Exposure ${exposureTime(view)}` : "Exposure", view.exposure_hint, view.exposure_ok),
      hint("Cell density", view.density_hint, view.density_ok));
    await pause(200);
  }

  (async () => {
    while (!signal.aborted) {
      await refresh().catch((error) => (dark(icon("warning"), h("p", { role: "alert" }, plain(error.message))), pause(2000)));
      await pause(200);
    }
  })();
  return h("section.live", h("div.stage", picture, cover, status.simulated && slideButton(signal)), hints);
}

export const exposureTime = ({ exposure_ms: ms }) => (ms < 1000 ? `${Number(ms.toPrecision(2))}\u00a0ms` : `${(ms / 1000).toFixed(1)}\u00a0s`);

const hint = (name, text, good) => h("p", icon(good ? "check" : "warning"), h("span", h("small", name), text));

function slideButton(signal) {
  const element = button("", () => attempt(async () => {
    const options = status.slides.map((value) => ({ label: capitalised(value), value, current: value === status.slide }));
    const slide = await choose("Simulated slide", options);
    if (!slide) return;
    await api("POST", "simulator", { slide });
    await refreshStatus();
  }), { kind: "slide" });
  onStatus(signal, () => (element.textContent = `Simulated slide: ${status.slide}`));
  return element;
}

export const capture = (order) => runJob(() => api("POST", "captures", order));

export function uploadButton(order, label = "Upload a hologram") {
  if (KIOSK) return button(label.replace(/^Upload/, "Open") + " from USB", () => attempt(() => uploadFromDrive(order)), { kind: "quiet", symbol: "upload" });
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

// The calibration in use, or why it cannot be used.
export async function calibrationInUse(signal) {
  const name = status.calibration;
  const calibration = name && (await get("calibrations", signal)).find((each) => each.name === name);
  if (name && !calibration) return { problem: `The calibration ${name} is missing or damaged. Choose another, or calibrate again.` };
  return { calibration, problem: name && !calibration.usable && `The calibration ${name} cannot judge a sample. Choose another, or calibrate again.` };
}

export async function chooseCalibration(current, simulated) {
  const usable = (await get("calibrations")).filter((each) => each.usable && (simulated || !each.simulated));
  if (!usable.length) {
    if (await confirm("No calibration to choose", "Make one from a healthy donor's blood.", "Calibrate", "primary")) go("calibrate");
    return;
  }
  return choose("Calibration", usable.map((each) => (
    { label: each.name, detail: describeCalibration(each), value: each.name, current: each.name === current }
  )));
}
