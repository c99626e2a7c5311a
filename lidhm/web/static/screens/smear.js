// Photographs of a stained smear, for a new record or to add to one.
import { api, get } from "../parts/api.js";
import { attempt } from "../parts/dialogs.js";
import { button, fill, h, icon } from "../parts/dom.js";
import { smearFromDrive } from "../parts/drives.js";
import { askText, onTyping } from "../parts/keyboard.js";
import { field } from "../parts/live.js";
import { operator, setOperator } from "../parts/operator.js";
import { KIOSK, runJob, status } from "../parts/status.js";
import { isSmear, nameOf } from "../parts/words.js";

const STEPS = [
  "Photograph one Giemsa-stained thin smear at 100×, where its cells lie apart.",
  "Choose all its photographs together. The more there are, the narrower the interval.",
  "Review the cells that may hold a parasite, likeliest first.",
];
const ENVELOPE_BYTES = 1000; // a file's own lines in a form

export async function smearScreen(page, number) {
  const record = number !== "new" && await get(`records/${number}`, page.signal);
  if (record && !isSmear(record)) return location.replace(`#/records/${number}`);
  page.title(record ? `Add photographs to ${nameOf(record)}` : "New smear", "Rings and stages, from a stained slide", record ? `#/records/${number}` : "#/history");
  if (!status.reads_smears) return page.show({ className: "empty" }, h("p", "This lidhm was installed without the smear extra, so it cannot read photographs."));

  const [fields, typed] = [h("div.fields"), { sample_id: "", millions: "" }];
  const order = () => (record ? { add_to: record.number } : { sample_id: typed.sample_id, operator: operator(), red_cells_per_ul: perMicrolitre(typed.millions) });
  const ask = (action) => !record && (() => attempt(action).then(draw));
  const askId = async (value, typing) => (typed.sample_id = (await askText("Sample ID", value, [], { typing })) ?? typed.sample_id);

  async function askCount() {
    const text = (await askText("Million per µL", typed.millions)) ?? typed.millions;
    perMicrolitre(text);
    typed.millions = text;
  }

  function draw() {
    const shown = record || order();
    fill(fields,
      field("Sample ID", shown.sample_id, record ? "None" : "Optional: type or scan", ask(() => askId(typed.sample_id))),
      field("Operator", shown.operator, record ? "None" : "Optional", ask(async () => setOperator((await askText("Operator", operator())) ?? operator()))),
      field("Red-cell count", shown.red_cells_per_ul && `${shown.red_cells_per_ul / 1e6} million per µL`, record ? "None" : "Optional", ask(askCount)));
  }

  const input = h("input", { type: "file", multiple: true, hidden: true, onchange: () => runJob(() => send(input, order())) });
  const choose = () => (KIOSK ? attempt(() => smearFromDrive(order())) : input.click());
  page.show({ className: "split" },
    h("section.card.guide", h("h2", icon("cells"), " Stained smear"), h("ol.steps", STEPS.map((step) => h("li", step))), h("p.note", status.smear_cautions.join(" "))),
    h("section.controls", fields, button(KIOSK ? "Open from USB" : "Choose photos", choose, { kind: "primary.capture", symbol: "upload" }), input));
  draw();
  if (!record) onTyping(page.signal, (key) => ask(() => askId(key, true))());
}

function perMicrolitre(millions) {
  if (!millions) return null;
  const value = Number(millions.replace(",", "."));
  if (!(value >= 0.5 && value <= 10)) throw new Error("Give the red-cell count in millions per µL, from 0.5 to 10, such as 4.5.");
  return Math.round(value * 1e6);
}

// More than one upload can hold go as several. The first makes the record, and the others are added to it.
async function send(input, order) {
  const files = [...input.files].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  input.value = "";
  const [uploads, sizeOf] = [[[]], (some) => some.reduce((sum, file) => sum + file.size + ENVELOPE_BYTES, ENVELOPE_BYTES)];
  if (files.length > status.smear_photographs) throw new Error(`A smear can have ${status.smear_photographs} photographs at most.`);
  for (const file of files) {
    if (sizeOf([file]) > status.upload_limit_bytes) throw new Error(`${file.name} is over ${status.upload_limit_bytes / 1e6} MB.`);
    if (sizeOf([...uploads.at(-1), file]) > status.upload_limit_bytes) uploads.push([]);
    uploads.at(-1).push(file);
  }
  let job;
  for (const some of uploads) {
    const form = new FormData();
    for (const file of some) form.append("photo", file);
    form.append("order", JSON.stringify(job ? { add_to: job.record } : order));
    job = await api("POST", "smears", form).catch((error) => {
      if (job) error.message = `Record ${job.record} has only the photographs before ${some[0].name}. ${error.message}`;
      throw error;
    });
  }
  return job;
}
