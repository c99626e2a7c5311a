// The home screen, which also adds a field to a sample.
import { get } from "../parts/api.js";
import { attempt } from "../parts/dialogs.js";
import { button, fill, h } from "../parts/dom.js";
import { askText, onTyping } from "../parts/keyboard.js";
import { armButton, capture, chooseCalibration, field, liveView, uploadButton } from "../parts/live.js";
import { status } from "../parts/status.js";
import { nameOf } from "../parts/words.js";

const NO_DONOR = "Built-in reference";

export async function captureScreen(page, number) {
  const fields = h("div.fields");
  const order = await (number ? furtherField(page, fields, number) : newSample(page, fields));
  page.show({ className: "split" }, liveView(page.signal), h("section.controls",
    fields,
    button("Capture", () => capture(order), { kind: "primary.capture", symbol: "capture" }),
    uploadButton(order),
  ));
}

async function newSample(page, fields) {
  page.title("New sample", status.notices.length ? "The Device screen has a notice for you." : "Load the chamber and let the cells settle.");
  const recent = await get("recent", page.signal);
  // The operator stays from one sample to the next. The sample ID never does.
  const order = { sample_id: "", operator: sessionStorage.operator ?? "", calibration: null };
  const arm = armButton(page.signal, order);

  async function change(key, question) {
    order[key] = (await attempt(() => question)) ?? order[key];
    if (page.signal.aborted) return;
    sessionStorage.operator = order.operator;
    arm();
    draw();
  }

  function draw() {
    const calibration = order.calibration ?? status.calibration;
    fill(fields,
      field("Sample ID", order.sample_id, "Optional: type or scan", () => change("sample_id", askText("Sample ID", order.sample_id, recent.sample_id))),
      field("Operator", order.operator, "Optional", () => change("operator", askText("Operator", order.operator, recent.operator))),
      field("Calibration", calibration, NO_DONOR, () => change("calibration", chooseCalibration(calibration, status.simulated))),
    );
  }

  onTyping(page.signal, (key) => change("sample_id", askText("Sample ID", key, recent.sample_id, { typing: true })));
  draw();
  return order;
}

async function furtherField(page, fields, number) {
  const record = await get(`records/${number}`, page.signal);
  page.title(`Add field ${record.fields + 1} to ${nameOf(record)}`, "Move the chamber to fresh cells of the same sample.", `#/records/${number}`);
  fill(fields, field("Sample ID", record.sample_id, "None"), field("Operator", record.operator, "None"), field("Calibration", record.calibration, NO_DONOR));
  const order = { add_to: record.number };
  armButton(page.signal, order);
  return order;
}
