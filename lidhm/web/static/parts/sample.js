// The next sample, and the physical button. What was typed for it stays, on any screen, until it is captured.
import { once } from "./api.js";
import { go } from "./dom.js";
import { askText } from "./keyboard.js";
import { operator } from "./operator.js";
import { ownScreen, status } from "./state.js";
import { onStatus, working } from "./status.js";

const RENEW_EVERY_MS = 2000;

export const nextSample = { sample_id: "", calibration: null, get operator() { return operator(); } };

// The calibration goes by name, so that the one used is the one that the screen shows.
export const asShown = () => ({ ...nextSample, calibration: nextSample.calibration ?? status.calibration });

let captured = 0;

export async function askSampleId(value, recent, typing) {
  const [before, turn] = [nextSample.sample_id, captured];
  const keep = (text) => ((nextSample.sample_id = text), arm(), text);
  const text = await askText("Sample ID", value, recent, { typing, onInput: keep, lasting: true });
  // The button may have used this ID while the keys were still up. It must not serve a second sample.
  return turn === captured ? keep(text ?? before) : "";
}

// Where a screen has no use of its own for a barcode, it is the next sample's.
export async function scanNextSample(key) {
  const waiting = working();
  if ((await askSampleId(key, [], true)) && !waiting && !working()) go("capture");
}

let [shown, sending, again] = [null, false, false];

// One request at a time, so that the service ends with the latest order.
export async function arm() {
  again = true;
  while (again && !sending && ownScreen() && !document.hidden) {
    [again, sending] = [false, true];
    await once("PUT", "button", { body: shown ?? asShown() }).catch(() => {}); // it is renewed soon
    sending = false;
  }
}

// While this screen is shown, the button captures `order` in place of the next sample.
export function armButton(signal, order) {
  if (signal.aborted) return arm;
  shown = order;
  signal.addEventListener("abort", () => ((shown = null), arm()));
  arm();
  return arm;
}

export function watchNextSample() {
  let [served, inUse] = [status.job?.id, status.calibration];
  onStatus(new AbortController().signal, () => {
    const { job, calibration } = status;
    if (calibration !== inUse) [inUse, nextSample.calibration] = [calibration, null];
    if (job?.record && job.id !== served) {
      served = job.id;
      if (job.subject === nextSample.sample_id) {
        Object.assign(nextSample, { sample_id: "", calibration: null });
        captured += 1;
      }
    }
    if (job?.state !== "running") arm();
  });
  setInterval(() => status.job?.state === "running" || arm(), RENEW_EVERY_MS);
}
