// Every record, newest first.
import { get } from "../parts/api.js";
import { attempt, choose } from "../parts/dialogs.js";
import { button, fill, h, icon, iconButton } from "../parts/dom.js";
import { exportTable } from "../parts/drives.js";
import { askText } from "../parts/keyboard.js";
import { nameOf, outcomeOf, particulars, pathOf, simulatedBadge, statusPill } from "../parts/words.js";

let lastSearch = "";

export function historyScreen(page) {
  page.title("History");
  const list = h("div.rows");
  const search = h("input", {
    type: "search", value: lastSearch, placeholder: "Search sample ID, operator or date", ariaLabel: "Search", inputMode: "none", oninput: () => load(),
  });
  const more = button("Show older records", null, { kind: "quiet", hidden: true });
  let loading = new AbortController();

  const load = (before) => attempt(async () => {
    loading.abort();
    loading = new AbortController();
    lastSearch = search.value;
    const found = await get(`records?${new URLSearchParams({ q: lastSearch, ...(before && { before }) })}`, loading.signal);
    fill(list, before && [...list.children], found.records.map(row));
    if (!list.children.length) fill(list, h("div.empty", icon("history"), h("p", lastSearch ? "No record matches." : "No records yet. Each capture appears here.")));
    Object.assign(more, { hidden: !found.before, onclick: () => load(found.before) });
  });

  async function type() {
    search.value = (await askText("Search", search.value)) ?? search.value;
    load();
  }

  async function save() {
    const table = await choose(lastSearch ? "Export the records found" : "Export all records", [
      { label: "Results (CSV)", detail: "One row for each sample", value: "results" },
      { label: "Cell labels (CSV)", detail: "The cells of reviewed samples, for lidhm train", value: "labels" },
    ]);
    if (table) await exportTable(table, { q: lastSearch });
  }

  page.show({ className: "history" },
    h("div.actions", search, iconButton("keyboard", "On-screen keyboard", type), button("Export", () => attempt(save), { symbol: "download" })),
    h("div.scrolls", list, more));
  return load();
}

function row(record) {
  const outcome = record.kind === "sample" && outcomeOf(record);
  return h("a.row", { href: `#/${pathOf(record)}` },
    h("span.grow", h("b", nameOf(record)), h("small", particulars(record), record.reviewed && " · reviewed")),
    simulatedBadge(record),
    h("span.amount", outcome?.ci95_pct && [h("b", outcome.words.parasitemia), h("small", outcome.words.interval)]),
    statusPill(record));
}
