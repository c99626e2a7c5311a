// The stored calibrations, and the guided steps that make one from a healthy donor.
import { api, get } from "../parts/api.js";
import { attempt } from "../parts/dialogs.js";
import { button, fill, go, h, icon } from "../parts/dom.js";
import { askText } from "../parts/keyboard.js";
import { armButton, capture, describeCalibration, field, liveView, uploadButton } from "../parts/live.js";
import { followRecord, refreshStatus, runJob, status } from "../parts/status.js";
import { count, nameOf } from "../parts/words.js";
import { analyse, remove } from "./result.js";

export async function calibrationsScreen(page) {
  page.title("Calibrations", "Each lot of blood needs its own healthy donor.");
  const [calibrations] = await Promise.all([get("calibrations", page.signal), refreshStatus()]);
  const use = (name) => attempt(async () => (await api("PUT", "calibrations/active", { name }), go("calibrate")));
  const choice = (each) => {
    if (each.name === status.calibration) return h("span.pill.active", "In use");
    if (!each.usable) return h("span.pill", "Refused");
    return each.simulated === status.simulated && button("Use", () => use(each.name));
  };
  const row = (each) => h("div.row", h("span.grow", h("b", each.name), h("small", describeCalibration(each))), choice(each));
  page.show({ className: "split" },
    h("div.scrolls", h("div.rows", calibrations.length ? calibrations.map(row) : h("div.empty",
      icon("calibrate"), h("p", "No donor yet. Until there is one, samples are judged against a built-in simulated reference."),
    ))),
    h("section.card.guide",
      h("h2", "Calibrate from a donor"),
      h("ol.steps",
        h("li", "Prepare healthy blood exactly as you prepare samples."),
        h("li", "Capture fields until there are enough cells."),
        h("li", "Save. The donor is checked, then used for new samples.")),
      button("New calibration", () => go("donors/new"), { kind: "primary", symbol: "plus" })));
}

export function donorScreen(page, number) {
  const controls = h("section.controls");
  page.show({ className: "split" }, liveView(page.signal), controls);
  return number === "new" ? firstField(page, controls) : furtherFields(page, controls, number);
}

function firstField(page, controls) {
  page.title("New calibration", "Step 1 of 3: name the lot, and load the healthy donor's blood.", "#/calibrate");
  const order = { kind: "donor", sample_id: "", operator: sessionStorage.operator ?? "" };
  const arm = armButton(page.signal, order);
  const ask = (key, label) => field(label, order[key], "Optional", async () => {
    order[key] = (await askText(label, order[key])) ?? order[key];
    if (page.signal.aborted) return;
    arm();
    draw();
  });
  const draw = () => fill(controls,
    h("div.fields", ask("sample_id", "Lot or donor"), ask("operator", "Operator")),
    button("Capture", () => capture(order), { kind: "primary.capture", symbol: "capture" }),
    uploadButton(order));
  draw();
}

function furtherFields(page, controls, number) {
  const order = { add_to: Number(number) };
  armButton(page.signal, order);
  const save = async () => (await runJob(() => api("POST", `records/${number}/calibration`)))?.state === "done" && go("calibrate");
  return followRecord(number, page.signal, (record) => {
    const [counted, needed] = [record.automatic?.cells_counted ?? 0, status.donor_cells];
    const enough = counted >= needed;
    const step = enough ? "Step 3 of 3: save, or add fields for a surer calibration." : "Step 2 of 3: move the chamber to fresh cells, and capture again.";
    const problems = [record.problem, ...(record.automatic?.status === "invalid" ? record.automatic.reasons : [])].filter(Boolean);
    page.title(`Donor: ${nameOf(record)}`, step, "#/calibrate");
    fill(controls,
      h("div.card.donor.scrolls",
        h("div.figure", h("b", counted.toLocaleString("en")), h("span", `cells in ${count(record.fields, "field")}`, h("br"), `${needed.toLocaleString("en")} are needed`)),
        h("progress", { value: counted / needed }),
        problems.map((problem) => h("p.reason", icon("warning"), problem)),
        record.state === "failed" && button("Analyse again", () => analyse(record))),
      button("Capture", () => capture(order), { kind: enough ? "tall" : "primary.capture", symbol: "capture" }),
      enough && button("Save calibration", save, { kind: "primary.capture", symbol: "check" }),
      h("div.actions", uploadButton(order, "Upload"), button("Delete", () => attempt(() => remove(record, "calibrate")), { kind: "quiet", symbol: "cross" })));
  });
}
