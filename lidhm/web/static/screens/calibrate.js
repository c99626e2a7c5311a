// The stored calibrations, and the guided steps that make one from a healthy donor.
import { api, get } from "../parts/api.js";
import { attempt, choose, confirm } from "../parts/dialogs.js";
import { button, fill, go, h, icon, iconButton } from "../parts/dom.js";
import { askText, onTyping } from "../parts/keyboard.js";
import { armButton, capture, describeCalibration, field, liveView, uploadButton } from "../parts/live.js";
import { warnings } from "../parts/notices.js";
import { operator, setOperator } from "../parts/operator.js";
import { analyse, remove, watch } from "../parts/records.js";
import { refreshStatus, runJob, status } from "../parts/status.js";
import { count, fieldsCounted, nameOf } from "../parts/words.js";

const change = (method, route, body) => attempt(async () => (await api(method, `calibrations/${route}`, body), refreshStatus()));
const use = (name) => change("PUT", "active", { name });

export function calibrationsScreen(page) {
  page.title("Calibrations", "Each lot of blood needs its own healthy donor.");
  const [above, list] = [h("div"), h("div.rows")];
  const load = () => Promise.all([get("calibrations", page.signal), get("calibrations/damaged", page.signal), status.calibration]);
  watch(page, load, ([calibrations, damaged, inUse]) => {
    const chosen = calibrations.find((each) => each.name === inUse);
    fill(above, warnings([
      inUse && !chosen && `The calibration in use, ${inUse}, is missing or damaged. Choose another, or calibrate again.`,
      chosen?.outdated && `The calibration in use, ${inUse}, is from an earlier lidhm and gives no result. Calibrate again.`,
    ]));
    const nothing = h("div.empty", icon("calibrate"), h("p", "No donor yet. Until there is one, samples are judged against a built-in simulated reference."));
    fill(list, calibrations.map((each) => row(each, inUse)),
      damaged.map((name) => h("div.row", h("span.grow", h("b", name), h("small", "Its file cannot be read.")), h("span.pill.withheld", "Damaged"))),
      !calibrations.length && !damaged.length && nothing);
  });
  page.show({ className: "split" },
    h("div.stack", above, h("div.scrolls", list)),
    h("section.card.guide",
      h("h2", "Calibrate from a donor"),
      h("ol.steps",
        h("li", "Prepare healthy blood exactly as you prepare samples."),
        h("li", "Capture fields until there are enough cells."),
        h("li", "Save. The donor is then used for new samples.")),
      button("New calibration", () => go("donors/new"), { kind: "primary", symbol: "plus" })));
}

function row(calibration, inUse) {
  const { name } = calibration;
  let standing = calibration.simulated === status.simulated && button("Use", () => use(name));
  if (name === inUse) standing = h("span.pill.active", "In use");
  if (!calibration.usable) standing = h("span.pill.withheld", calibration.outdated ? "Outdated" : "Refused");
  return h("div.row",
    h("span.grow", h("b", name), h("small", describeCalibration(calibration))),
    standing, iconButton("more", `More for ${name}`, () => upkeep(name, name === inUse)));
}

async function upkeep(name, inUse) {
  const route = encodeURIComponent(name);
  async function rename() {
    const wanted = await askText("New name", name);
    if (wanted && wanted !== name) await change("PATCH", route, { name: wanted });
  }
  async function retire() {
    const after = inUse ? " Until you choose another, new samples get the built-in simulated reference." : "";
    if (await confirm(`Retire ${name}?`, `It judges no new sample. The results that it gave stay as they are.${after}`, "Retire")) await change("DELETE", route);
  }
  (await choose(name, [{ label: "Rename", value: rename }, { label: "Retire", danger: true, value: retire }]))?.();
}

export function donorScreen(page, number) {
  const [above, controls] = [h("div"), h("section.controls")];
  page.show({ className: "split" }, h("div.stack", above, liveView(page.signal)), controls);
  return number === "new" ? firstField(page, controls) : furtherFields(page, above, controls, number);
}

function firstField(page, controls) {
  page.title("New calibration", "Step 1 of 3: name the lot, and load the healthy donor's blood.", "#/calibrate");
  const order = { kind: "donor", sample_id: "", operator: operator() };
  const arm = armButton(page.signal, order);

  function set(key, text) {
    order[key] = text;
    if (page.signal.aborted) return;
    arm();
    draw();
  }

  async function ask(key, label, typed) {
    const text = await askText(label, typed ?? order[key], [], { typing: Boolean(typed), onInput: (text) => set(key, text) });
    if (text !== undefined) set(key, text);
    if (key === "operator") setOperator(order.operator);
  }

  const entry = (key, label) => field(label, order[key], "Optional", () => ask(key, label));
  const draw = () => fill(controls,
    h("div.fields", entry("sample_id", "Lot or donor"), entry("operator", "Operator")),
    button("Capture", () => capture(order), { kind: "primary.capture", symbol: "capture" }),
    uploadButton(order));
  onTyping(page.signal, (key) => ask("sample_id", "Lot or donor", key));
  draw();
}

function furtherFields(page, above, controls, number) {
  const order = { add_to: Number(number) };
  armButton(page.signal, order);
  const save = async () => (await runJob(() => api("POST", `records/${number}/calibration`)))?.state === "done" && go("calibrate");
  const load = () => Promise.all([get(`records/${number}`, page.signal), get(`records/${number}/calibration`, page.signal), status.calibration]);
  watch(page, load, ([record, { faults, notes, saved_as: saved }, inUse]) => {
    const [counted, needed] = [record.automatic?.cells_counted ?? 0, status.donor_cells];
    const ready = counted >= needed && !faults.length && !saved && record.state !== "analysing";
    const fields = record.automatic ? fieldsCounted(record.automatic) : count(record.fields, "field");
    let step = ready ? "Step 3 of 3: save, or add fields for a surer calibration." : "Step 2 of 3: move the chamber to fresh cells, and capture again.";
    if (faults.length) step = "This donor cannot calibrate as it is.";
    if (saved) step = "This donor is saved. A further field would make a new calibration.";
    page.title(`Donor: ${nameOf(record)}`, step, "#/calibrate");
    fill(above, warnings([record.problem, record.refusal, ...faults, ...notes]));
    fill(controls,
      h("div.card.donor",
        h("div.figure", h("b", counted.toLocaleString("en")), h("span", `cells in ${fields}`, h("br"), `${needed.toLocaleString("en")} are needed`)),
        saved ? h("span.pill.active", `Saved as ${saved}${saved === inUse ? ", in use" : ""}`)
          : faults.length ? h("span.pill.withheld", "Cannot calibrate")
          : h("progress", record.state === "analysing" ? {} : { value: counted / needed })),
      button("Capture", () => capture(order), { kind: ready || saved ? "tall" : "primary.capture", symbol: "capture" }),
      ready && button("Save calibration", save, { kind: "primary.capture", symbol: "check" }),
      saved && saved !== inUse && button("Use this calibration", () => use(saved), { kind: "primary.tall" }),
      h("div.actions.last", uploadButton(order, "Upload"), iconButton("more", "More", () => attempt(() => more(record)))));
  });
}

async function more(record) {
  const action = await choose(nameOf(record), [
    { label: "Fields and corrections", value: () => go(`records/${record.number}/details`) },
    { label: "Analyse again", value: () => analyse(record) },
    { label: "Delete", danger: true, value: () => remove(record, "calibrate") },
  ]);
  await action?.();
}
