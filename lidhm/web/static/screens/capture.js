// The home screen, which also adds a field to a sample.
import { get } from "../parts/api.js";
import { clock, UNSET } from "../parts/clock.js";
import { attempt } from "../parts/dialogs.js";
import { button, fill, h } from "../parts/dom.js";
import { askText, onTyping } from "../parts/keyboard.js";
import { calibrationInUse, capture, chooseCalibration, field, liveView, uploadButton } from "../parts/live.js";
import { warnings } from "../parts/notices.js";
import { operator, setOperator } from "../parts/operator.js";
import { arm, armButton, askSampleId, asShown, nextSample } from "../parts/sample.js";
import { onStatus, status } from "../parts/status.js";
import { isSmear, nameOf } from "../parts/words.js";

const NO_DONOR = "Built-in reference";

export function captureScreen(page, number) {
  return number ? furtherField(page, number) : newSample(page);
}

function layOut(page, fields, order, uploadOrder) {
  const live = liveView(page.signal);
  page.show({ className: "split" }, live, h("section.controls",
    fields,
    button("Capture", () => capture(order()), { kind: "primary.capture", symbol: "capture" }),
    uploadButton(uploadOrder),
  ));
  let [block, shown] = [h("div")];
  live.prepend(block);
  return (...more) => {
    const texts = [!clock.trusted && UNSET, ...more, ...status.notices];
    if (String(texts) !== shown) block.replaceWith((block = warnings(texts)));
    shown = String(texts);
  };
}

function newSample(page) {
  page.title("New sample", "Load the chamber and let the cells settle.");
  const fields = h("div.fields");
  const warn = layOut(page, fields, asShown, nextSample);
  let [recent, problem, drawn, checked] = [{}];
  const change = (ask) => attempt(ask).then(() => (arm(), draw()));

  async function askOperator() {
    const before = operator();
    setOperator((await askText("Operator", before, recent.operator, { onInput: (name) => (setOperator(name), arm()) })) ?? before);
  }

  async function askCalibration() {
    nextSample.calibration = (await chooseCalibration(asShown().calibration, status.simulated)) ?? nextSample.calibration;
  }

  function draw() {
    const order = asShown();
    warn(!nextSample.calibration && problem);
    if (drawn === (drawn = JSON.stringify(order))) return; // a field that is redrawn loses a tap under way
    fill(fields,
      field("Sample ID", order.sample_id, "Optional: type or scan", () => change(() => askSampleId(nextSample.sample_id, recent.sample_id))),
      field("Operator", order.operator, "Optional", () => change(askOperator)),
      field("Calibration", order.calibration, NO_DONOR, () => change(askCalibration)),
    );
  }

  onTyping(page.signal, (key) => change(() => askSampleId(key, recent.sample_id, true)));
  onStatus(page.signal, async () => {
    draw();
    if (checked === (checked = String([status.calibration, status.revision]))) return;
    [recent, { problem }] = await Promise.all([get("recent", page.signal), calibrationInUse(page.signal)]);
    draw();
  });
}

async function furtherField(page, number) {
  const record = await get(`records/${number}`, page.signal);
  if (isSmear(record)) return location.replace(`#/smears/${number}`);
  page.title(`Add a field to ${nameOf(record)}`, "Move the chamber to fresh cells of the same sample.", `#/records/${number}`);
  const order = { add_to: record.number };
  const fields = h("div.fields", field("Sample ID", record.sample_id, "None"), field("Operator", record.operator, "None"), field("Calibration", record.calibration, NO_DONOR));
  onStatus(page.signal, layOut(page, fields, () => order, order));
  armButton(page.signal, order);
}
