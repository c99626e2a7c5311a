// Every record, newest first.
import { get } from "../parts/api.js";
import { attempt, choose } from "../parts/dialogs.js";
import { button, fill, go, h, icon, iconButton } from "../parts/dom.js";
import { exportTable } from "../parts/drives.js";
import { askText, onTyping } from "../parts/keyboard.js";
import { watch } from "../parts/records.js";
import { KIOSK, status } from "../parts/status.js";
import { amount, nameOf, outcomeOf, particulars, pathOf, simulatedBadge, smearBadge, statusPill, zone } from "../parts/words.js";

const [PAGE, LONGEST_PAGE] = [50, 500];
const top = () => ({ q: "", rows: PAGE, scrolled: 0 });
let place = top();

// Back from a record finds the list as it was left. Any other way in starts from the newest.
addEventListener("hashchange", () => {
  if (!/^#\/(history|(records|donors)\/\d+(?!.*add$).*)$/.test(location.hash)) place = top();
});

export function historyScreen(page) {
  page.title("History");
  const list = h("div.rows");
  const more = button("Show older records", () => ((place.rows += PAGE), attempt(refresh)), { kind: "quiet", hidden: true });
  const scroller = h("div.scrolls", { onscroll: () => scroller.isConnected && (place.scrolled = scroller.scrollTop) }, list, more);
  const search = h("input", {
    type: "search", value: place.q, placeholder: "Search sample ID, operator, record or date", ariaLabel: "Search", inputMode: "none",
    oninput: () => find(search.value),
    onclick: (event) => (KIOSK || event.pointerType === "touch") && type(),
  });

  async function load() {
    const [{ q, rows }, records] = [place, []];
    let before;
    do {
      const limit = Math.min(rows - records.length, LONGEST_PAGE);
      const found = await get(`records?${new URLSearchParams({ q, zone: zone(), limit, ...(before && { before }) })}`, page.signal);
      records.push(...found.records);
      before = found.before;
    } while (before && records.length < rows);
    return { q, records, before };
  }

  function draw({ q, records, before }) {
    const nothing = q ? "No record matches." : "No records yet. Each capture appears here.";
    fill(list, records.length ? records.map(row) : h("div.empty", icon("history"), h("p", nothing)));
    more.hidden = !before;
    scroller.scrollTop = place.scrolled;
  }

  function find(q) {
    place = { ...top(), q };
    search.value = q;
    attempt(refresh);
  }

  async function type(key) {
    const text = await askText("Search", key ?? search.value, [], { typing: Boolean(key), onInput: find });
    if (text !== undefined) find(text);
    search.blur(); // so that the next scan replaces this one
  }

  async function save() {
    const smears = status.reads_smears || list.querySelector(".badge.smear");
    const table = await choose(place.q ? "Export the records found" : "Export all records", [
      { label: "Results (CSV)", detail: "One row for each sample", value: "results.csv" },
      { label: "Cell labels (CSV)", detail: "The cells of reviewed samples, to train on", value: "labels.csv" },
      smears && { label: "Smear results (CSV)", detail: "One row for each stained smear", value: "smears.csv" },
      smears && { label: "Smear labels (ZIP)", detail: "Reviewed photographs and their verdicts, to train on", value: "smear-labels.zip" },
    ]);
    if (table) await exportTable(table, { q: place.q, zone: zone() });
  }

  page.show({ className: "history" },
    h("div.actions", search, iconButton("keyboard", "On-screen keyboard", () => type()),
      status.reads_smears && button("New smear", () => go("smears/new"), { symbol: "plus" }),
      button("Export", () => attempt(save), { symbol: "download" })),
    scroller);
  onTyping(page.signal, type);
  const refresh = watch(page, load, draw);
}

function row(record) {
  return h("a.row", { href: `#/${pathOf(record)}` },
    h("span.grow", h("b", nameOf(record)), h("small", particulars(record), record.reviewed && " · reviewed")),
    simulatedBadge(record), smearBadge(record),
    amount(record.kind !== "donor" && !record.recounting && outcomeOf(record)),
    statusPill(record));
}
