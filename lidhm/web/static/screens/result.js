// One sample's answer, and its printable report.
import { get } from "../parts/api.js";
import { attempt, choose } from "../parts/dialogs.js";
import { button, go, h, iconButton } from "../parts/dom.js";
import { exportTable, reportButtons } from "../parts/drives.js";
import { chooseCalibration } from "../parts/live.js";
import { warnings } from "../parts/notices.js";
import { analyse, remove, watch, watchRecord } from "../parts/records.js";
import { status } from "../parts/status.js";
import { viewer } from "../parts/viewer.js";
import { count, fieldsCounted, isSmear, moment, nameOf, outcomeOf, particulars } from "../parts/words.js";

// What a result of each technique is called, and what can be done with it.
const HOLOGRAM = {
  figure: "late-stage parasitemia",
  cautions: () => status.cautions,
  basis: (record) => ["Calibration", record.calibration ?? "Built-in reference"],
  reviewable: (record, cells) => cells.length > 0,
  add: (record) => button("Add a field", () => go(`records/${record.number}/add`), { symbol: "plus" }),
  next: () => button("Next sample", () => go("capture"), { kind: "primary" }),
  actions: (record) => [
    record.sample_id && { label: "Plot this sample ID over time", value: () => go(`records/${record.number}/trend`) },
    { label: "Analyse again", value: () => analyse(record) },
    { label: "Analyse with another calibration", value: () => recalibrate(record) },
    record.automatic && { label: "Export cells and labels (CSV)", value: () => exportTable("labels.csv", { record: record.number }) },
  ],
};
const SMEAR = {
  eyebrow: "Stained smear",
  figure: "parasitemia, all stages",
  cautions: () => status.smear_cautions,
  basis: (record) => ["Model", record.automatic.smear.model],
  reviewable: (record) => record.automatic && record.automatic.status !== "invalid",
  add: (record) => status.reads_smears && button("Add photos", () => go(`smears/${record.number}`), { symbol: "plus" }),
  next: () => status.reads_smears ? button("Next smear", () => go("smears/new"), { kind: "primary" }) : button("History", () => go("history"), { kind: "primary" }),
  actions: (record) => [
    status.reads_smears && { label: "Analyse again", value: () => analyse(record) },
    record.reviewed && { label: "Export photographs and labels (ZIP)", value: () => exportTable("smear-labels.zip", { record: record.number }) },
  ],
};
const techniqueOf = (record) => (isSmear(record) ? SMEAR : HOLOGRAM);

export function resultScreen(page, number) {
  let [picture, pictured] = [];
  const load = async () => {
    const record = await get(`records/${number}`, page.signal);
    // A result is shown even if its cells cannot be read.
    const refused = (error) => (error.status === 400 ? { cells: [], damage: error.message } : Promise.reject(error));
    return { record, ...(await get(`records/${number}/cells`, page.signal).then((cells) => ({ cells }), refused)) };
  };
  watch(page, load, ({ record, cells, damage }) => {
    if (pictured !== (pictured = JSON.stringify([record.analysis, cells]))) {
      picture = record.views.length ? viewer(record, cells) : h("div.stage", h("div.cover", "No picture"));
    }
    const technique = techniqueOf(record);
    page.title(nameOf(record), particulars(record), "#/history");
    page.show({ className: "split result" },
      h("div.stack", warnings(outcomeOf(record)?.remarks ?? []), picture),
      record.automatic && !record.recounting ? answer(record, damage) : noAnswer(record),
      h("footer.actions",
        button(cells.length ? `Review ${count(cells.length, "cell")}` : "Review", () => go(`records/${number}/cells`), { symbol: "cells", disabled: !technique.reviewable(record, cells) }),
        technique.add(record),
        button("Report", () => go(`records/${number}/report`), { symbol: "report", disabled: !record.automatic }),
        iconButton("more", "More", () => attempt(() => more(record))),
        technique.next(),
      ));
  });
}

// Its warnings take the room that they need, and it is the facts under them that scroll.
function answer(record, damage) {
  const [outcome, technique] = [outcomeOf(record), techniqueOf(record)];
  const { words } = outcome;
  const fact = (name, value) => value && h("div", h("dt", name), h("dd", value));
  const automatic = record.automatic.words;
  const stage = ({ name, parasitemia, interval }) => fact(name, [h("b", parasitemia), ` (${interval})`]);
  const counts = [
    fact("Counted", count(outcome.cells_counted, "cell") + (outcome.fields > 1 ? ` in ${fieldsCounted(outcome)}` : "")),
    fact("Flagged", outcome.ci95_pct && count(outcome.cells_flagged, "cell")),
  ];
  const review = record.reviewed && [
    fact("Review", `${outcome.cells_confirmed} confirmed, ${outcome.cells_rejected} rejected`),
    fact("Before review", automatic.interval ? `${automatic.parasitemia} (${automatic.interval})` : automatic.headline),
  ];
  return h(`section.verdict.${outcome.status}`,
    h("div.answer",
      record.simulated && h("p.eyebrow.simulated", "Simulated, not real blood"),
      technique.eyebrow && h("p.eyebrow.smear", technique.eyebrow),
      h("h2", words.headline),
      outcome.ci95_pct && h("div.figure", h("b", words.parasitemia), h("span", technique.figure, h("br"), `95% interval ${words.interval}`)),
      warnings([record.state === "analysing" && "It is being analysed again. This result stands until that has finished.",
        record.refusal, record.problem, damage, ...outcome.reasons]),
      h("div.scrolls",
        outcome.status !== "invalid" && h("dl.facts",
          words.stages ? [review, words.stages.map(stage), counts] : [counts, review],
          fact("Parasites per µL", words.parasites_per_ul),
          fact(...technique.basis(record)),
        ),
        h("p.note", words.meaning))),
    h("p.cautions", technique.cautions().join(" ")),
  );
}

function noAnswer(record) {
  const failed = record.state === "failed";
  return h("section.verdict", h("div.answer",
    h("h2", failed ? "No result" : record.recounting ? "Counting the review" : "Analysing"),
    failed ? warnings([record.problem]) : h("progress"),
    h("p", isSmear(record) ? "The photographs are stored." : "The frame is stored."),
    failed && button("Analyse again", () => analyse(record)),
  ));
}

async function recalibrate(record) {
  const calibration = await chooseCalibration(record.calibration, record.simulated);
  if (calibration) analyse(record, calibration);
}

async function more(record) {
  const action = await choose(nameOf(record), [
    { label: "Fields, corrections and earlier results", value: () => go(`records/${record.number}/details`) },
    ...techniqueOf(record).actions(record),
    { label: "Delete", danger: true, value: () => remove(record, "history") },
  ]);
  await action?.();
}

// `path` is a record's number, and may go on to name an earlier analysis.
export function reportScreen(page, path) {
  const [number, , asked] = path.split("/");
  watchRecord(page, number, ["analyses"], (record, analyses) => {
    const analysis = analyses.find((each) => (asked ? each.number === Number(asked) : each.current));
    const detail = asked && analysis ? `The analysis of ${moment(analysis.created)}` : particulars(record);
    page.title(`Report: ${nameOf(record)}`, detail, `#/records/${number}${asked ? "/details" : ""}`);
    if (analysis && record.state !== "updating") showReport(page, path, analysis, analysis.reviewed ? "reviewed" : "automatic");
    else page.show({ className: "empty" }, record.problem ? warnings([record.problem]) : h("p", "Writing the report"));
  });
}

function showReport(page, path, analysis, part) {
  const files = `records/${path}/${part}`;
  const paper = h("iframe", { title: "Report", src: `/api/${files}/report.html` });
  const other = part === "reviewed" ? "automatic" : "reviewed";
  page.show({ className: "report" }, paper, h("footer.actions",
    analysis.reviewed && button(`Show ${other}`, () => showReport(page, path, analysis, other)),
    reportButtons(files, paper),
  ));
}
