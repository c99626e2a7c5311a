// A record's fields, its analyses and its audit trail, with what can be corrected.
import { api } from "../parts/api.js";
import { attempt, confirm } from "../parts/dialogs.js";
import { button, h } from "../parts/dom.js";
import { askText } from "../parts/keyboard.js";
import { field } from "../parts/live.js";
import { operator, setOperator } from "../parts/operator.js";
import { watchRecord } from "../parts/records.js";
import { runJob } from "../parts/status.js";
import { amount, count, moment, nameOf, outcomeOf, outcomePill, particulars, pathOf } from "../parts/words.js";

export function detailsScreen(page, number) {
  const [left, right] = [h("div.scrolls"), h("div.scrolls")];
  const refresh = watchRecord(page, number, ["fields", "analyses", "changes"], (record, fields, analyses, changes) => {
    const correctable = (key, label) => field(label, record[key], "None", () => attempt(async () => {
      const value = await askText(label, record[key]);
      const by = value !== undefined && value !== record[key] && await signature();
      if (by) await api("PATCH", `records/${number}`, { [key]: value, by }).then(refresh);
    }));
    page.title(`Details: ${nameOf(record)}`, particulars(record), `#/${pathOf(record)}`);
    left.replaceChildren(
      h("div.fields", correctable("sample_id", record.kind === "donor" ? "Lot or donor" : "Sample ID"), correctable("operator", "Operator")),
      h("h2.eyebrow", "Fields"),
      h("div.rows", fields.map((each) => fieldRow(record, each))));
    right.replaceChildren(
      ...(record.kind !== "donor" && analyses.length ? [h("h2.eyebrow", "Analyses"), h("div.rows", analyses.toReversed().map((each) => analysisRow(record, each)))] : []),
      h("h2.eyebrow", "Changes"),
      h("ol.changes", changes.toReversed().map(({ at, by, what }) => h("li", h("small", [moment(at), by].filter(Boolean).join(" · ")), what))));
    if (!left.isConnected) page.show({ className: "details" }, left, right);
  });
}

// A correction says who made it.
async function signature() {
  if (!operator()) {
    const name = await askText("Your name", "");
    if (name) setOperator(name);
  }
  return operator();
}

function fieldRow(record, { field: number, included, cells_counted: counted, moved, uploaded_as: name }) {
  async function change() {
    const question = "The record is counted again without it. Its frame and the present result are kept.";
    if (included && !(await confirm(`Take field ${number} out?`, question, "Take it out"))) return;
    const by = await signature();
    if (by) await runJob(() => api("PUT", `records/${record.number}/fields/${number}`, { included: !included, by }));
  }
  const state = !included ? "Not in the record" : counted === null ? "Not analysed" : counted ? count(counted, "cell") : "Not counted";
  return h("div.row",
    h("span.grow", h("b", `Field ${number}`), h("small", state, moved && " · on USB", name && ` · ${name}`)),
    (!included || record.fields > 1) && button(included ? "Take out" : "Put back", () => attempt(change), { disabled: record.state === "analysing" }));
}

function analysisRow(record, analysis) {
  const outcome = outcomeOf(analysis);
  const standing = analysis.current ? "Current" : analysis.adopted ? "Replaced" : "Not used";
  return h("a.row", { href: `#/records/${record.number}/analyses/${analysis.number}/report` },
    h("span.grow", h("b", standing), h("small", moment(analysis.created))),
    outcome.ci95_pct && amount(outcome), outcomePill(outcome));
}
