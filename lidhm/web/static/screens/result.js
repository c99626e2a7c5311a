// One sample's answer, and its printable report.
import { api, get } from "../parts/api.js";
import { attempt, choose, confirm } from "../parts/dialogs.js";
import { button, go, h, icon, iconButton } from "../parts/dom.js";
import { download, exportTable } from "../parts/drives.js";
import { chooseCalibration } from "../parts/live.js";
import { followRecord, runJob, status } from "../parts/status.js";
import { viewer } from "../parts/viewer.js";
import { count, nameOf, outcomeOf, particulars, recounting } from "../parts/words.js";

export function resultScreen(page, number) {
  return followRecord(number, page.signal, async (record) => {
    const cells = record.automatic ? await get(`records/${number}/cells`, page.signal) : [];
    page.title(nameOf(record), particulars(record), "#/history");
    page.show({ className: "split result" },
      record.views.length ? viewer(record, cells) : h("div.stage", h("div.cover", "No phase picture")),
      record.automatic && !recounting(record, cells) ? verdict(record) : noVerdict(record),
      h("footer.actions",
        button(cells.length ? `Review ${count(cells.length, "cell")}` : "Review", () => go(`records/${number}/cells`), { symbol: "cells", disabled: !cells.length }),
        button("Add a field", () => go(`records/${number}/add`), { symbol: "plus" }),
        button("Report", () => go(`records/${number}/report`), { symbol: "report", disabled: !record.automatic }),
        iconButton("more", "More", () => attempt(() => more(record))),
        button("Next sample", () => go("capture"), { kind: "primary" }),
      ));
  });
}

function verdict(record) {
  const outcome = outcomeOf(record);
  const { words } = outcome;
  const fact = (name, value) => value && h("div", h("dt", name), h("dd", value));
  return h(`section.verdict.${outcome.status}`,
    h("div.scrolls",
      record.simulated && h("p.eyebrow.simulated", "Simulated, not real blood"),
      h("h2", words.headline),
      outcome.ci95_pct && h("div.figure", h("b", words.parasitemia), h("span", "late-stage parasitemia", h("br"), `95% interval ${words.interval}`)),
      h("p", words.meaning),
      outcome.reasons.map((reason) => h("p.reason", icon("warning"), reason)),
      outcome.status !== "invalid" && h("dl.facts",
        fact("Counted", count(outcome.cells_counted, "cell") + (record.fields > 1 ? ` in ${record.fields} fields` : "")),
        fact("Flagged", outcome.ci95_pct && count(outcome.cells_flagged, "cell")),
        fact("Before review", record.reviewed && (record.automatic.ci95_pct ? `${record.automatic.words.parasitemia} (${record.automatic.words.interval})` : record.automatic.words.headline)),
        fact("Parasites per µL", outcome.parasites_per_ul && Math.round(outcome.parasites_per_ul).toLocaleString("en")),
        fact("Calibration", record.calibration ?? "Built-in reference"),
      ),
      outcome.notes.map((note) => h("p.note", note)),
    ),
    h("p.cautions", status.cautions.join(" ")),
  );
}

function noVerdict(record) {
  const failed = record.state === "failed";
  return h("section.verdict", h("div.scrolls",
    h("h2", failed ? "No result" : "Analysing"),
    failed ? h("p.reason", icon("warning"), record.problem) : h("progress"),
    h("p", "The frame is stored."),
    failed && button("Analyse again", () => analyse(record)),
  ));
}

export const analyse = (record, calibration) => runJob(() => api("POST", `records/${record.number}/analysis`, { calibration }));

export async function remove(record, then) {
  const question = `Record ${record.number} is removed for good, with its frames, results and reviews.`;
  if (!(await confirm(`Delete ${nameOf(record)}?`, question, "Delete"))) return;
  await api("DELETE", `records/${record.number}`);
  go(then);
}

async function more(record) {
  const { number } = record;
  const recalibrate = async () => {
    const calibration = await chooseCalibration(record.calibration, record.simulated);
    if (calibration) analyse(record, calibration);
  };
  const action = await choose(nameOf(record), [
    record.sample_id && { label: "Plot this sample ID over time", value: () => go(`records/${number}/trend`) },
    { label: "Analyse again", value: () => analyse(record) },
    { label: "Analyse with another calibration", value: recalibrate },
    record.automatic && { label: "Export cells and labels (CSV)", value: () => exportTable("labels", { record: number }) },
    { label: "Delete", danger: true, value: () => remove(record, "history") },
  ]);
  await action?.();
}

export async function reportScreen(page, number) {
  const record = await followRecord(number, page.signal, (record) => {
    page.title(`Report: ${nameOf(record)}`, particulars(record), `#/records/${number}`);
    page.show({ className: "empty" }, h("p", record.problem ?? "Writing the report"));
  });
  if (record?.state === "done") showReport(page, record, record.reviewed ? "reviewed" : "automatic");
}

function showReport(page, record, part) {
  const files = `records/${record.number}/${part}`;
  const paper = h("iframe", { title: "Report", src: `/api/${files}/report.html` });
  const other = part === "reviewed" ? "automatic" : "reviewed";
  page.show({ className: "report" }, paper, h("footer.actions",
    record.reviewed && button(`Show ${other}`, () => showReport(page, record, other)),
    button("Report", () => download(`${files}/report.html`), { symbol: "download" }),
    button("JSON", () => download(`${files}/result.json`), { symbol: "download" }),
    button("Print", () => paper.contentWindow.print(), { kind: "primary" }),
  ));
}
