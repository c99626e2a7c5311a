// The gallery of cells, each to confirm or reject, and a closer look at the chosen one.
import { api, get } from "../parts/api.js";
import { attempt } from "../parts/dialogs.js";
import { button, fill, go, h, iconButton, pause } from "../parts/dom.js";
import { hologramCells } from "../parts/hologram-cells.js";
import { warnings } from "../parts/notices.js";
import { operator } from "../parts/operator.js";
import { analyse, watchRecord } from "../parts/records.js";
import { onShortcuts } from "../parts/shortcuts.js";
import { smearCells } from "../parts/smear-cells.js";
import { KIOSK } from "../parts/state.js";
import { isSmear, keyOf, nameOf, outcomeOf, simulatedBadge, statusPill } from "../parts/words.js";

const PAGE = 60;
const HINT = KIOSK ? "Confirm or reject each cell. Touch again to undo." : "Y confirms, N rejects, U undoes. Arrows choose a cell.";
const [NONE, REJECTED] = [{ infected: null, kind: "" }, { infected: false, kind: "" }];

export function reviewScreen(page, number) {
  let [analysis, building, sending, shown] = [null, null, Promise.resolve(), new AbortController()];
  page.signal.addEventListener("abort", () => shown.abort());

  // Verdicts go one at a time, so they arrive in the order given. A card shows only what is stored.
  function send(cell, decide) {
    const seen = analysis;
    sending = sending.then(() => attempt(async () => {
      await api("PUT", `records/${number}/cells/${keyOf(cell)}`, { ...decide(), analysis: seen, by: operator() });
      await refresh();
    }));
    sending.then(() => pause(120)).then(refresh).catch(() => {}); // the new count, sooner than the status tells of it
  }

  const done = () => sending.then(() => go(`records/${number}`));
  const refresh = watchRecord(page, number, ["cells"], async (record, cells) => {
    if (!record.automatic) return go(`records/${number}`);
    page.title(`Review: ${nameOf(record)}`, HINT, `#/records/${number}`);
    if (analysis !== (analysis = record.analysis)) {
      shown.abort();
      shown = new AbortController();
      building = build({ ...page, signal: shown.signal }, record, cells, send, done);
    }
    (await building)(record, cells);
  });
}

// One analysis's gallery. Returns a way to show the latest verdicts on it.
async function build(page, record, listed, send, done) {
  const [look, analyses] = await Promise.all([
    (isSmear(record) ? smearCells : hologramCells)(record, listed, page.signal, judge),
    get(`records/${record.number}/analyses`, page.signal),
  ]);
  const open = analyses.find((each) => each.number === record.analysis).reviewable;
  const [gallery, figure, tally] = [h("div.gallery"), h("p"), h("small")];
  const { cells } = look;
  const [cards, given] = [[], []];
  let [verdicts, chosen] = [verdictsOf(listed), 0];
  const verdictOn = (cell) => verdicts.get(keyOf(cell)) ?? NONE;
  const confirmed = (cell) => ({ infected: true, kind: cell.stage ?? "" });
  const explain = () => look.explain(cells[chosen], cells[chosen] && verdictOn(cells[chosen]), cards[chosen]?.picture);

  function point(index) {
    if (!cells[index]) return;
    while (index >= cards.length) showMore();
    cards[chosen].element.ariaCurrent = null;
    cards[(chosen = index)].element.ariaCurrent = "true";
    cards[index].element.scrollIntoView({ block: "nearest" });
    explain();
  }

  function give(index, decide) {
    const step = { index };
    given.push(step);
    undoer.disabled = false;
    send(cells[index], () => decide((step.before = verdictOn(cells[index]))));
  }

  // A key, or a button of the panel, judges the chosen cell and goes on to the next that has no verdict.
  function judge(verdict) {
    if (!open || !cells[chosen] || look.unseen?.()) return;
    give(chosen, () => verdict);
    point(cells.findIndex((cell, index) => index > chosen && verdictOn(cell).infected === null));
  }

  function undo() {
    const step = given.pop();
    undoer.disabled = !given.length;
    if (!step) return;
    point(step.index);
    send(cells[step.index], () => step.before);
  }

  function card(cell, index) {
    const choice = (symbol, name, verdict) => Object.assign(
      iconButton(symbol, name, () => give(index, (was) => (was.infected === verdict.infected ? NONE : verdict))), { disabled: !open });
    const parts = { picture: look.picture(cell), caption: h("figcaption"), yes: choice("check", "Confirm", confirmed(cell)), no: choice("cross", "Reject", REJECTED) };
    return { ...parts, element: h("figure", { onclick: () => point(index) }, Object.values(parts)) };
  }

  function mark() {
    cards.forEach(({ element, caption, yes, no }, index) => {
      const verdict = verdictOn(cells[index]);
      element.className = { true: "confirmed", false: "rejected" }[verdict.infected] ?? "";
      [yes.ariaPressed, no.ariaPressed] = [verdict.infected === true, verdict.infected === false];
      caption.textContent = look.caption(cells[index], verdict);
    });
  }

  function showMore() {
    for (const cell of cells.slice(cards.length, cards.length + PAGE)) {
      const [heading, above] = [cell, cells[cards.length - 1]].map((each) => each && look.heading?.(each));
      if (heading && heading !== above) gallery.append(h("h2.eyebrow", heading));
      cards.push(card(cell, cards.length));
      gallery.append(cards.at(-1).element);
    }
    more.hidden = cards.length >= cells.length;
    mark();
  }

  const more = button("Show more cells", showMore, { kind: "quiet" });
  const undoer = button("Undo", undo, { symbol: "undo", disabled: true });
  page.show({ className: ["review", look.panel && "split", look.className].filter(Boolean).join(" ") },
    !open && warnings(["This result is from an earlier lidhm. Analyse it again to go on reviewing; its verdicts are kept."]),
    h("div.scrolls", gallery, more), look.panel,
    h("footer.actions", h("div.tally", figure, tally),
      open ? undoer : button("Analyse again", () => analyse(record)),
      button("Done", done, { kind: "primary" })));
  showMore();
  explain();
  point(Math.max(0, cells.findIndex((cell) => verdictOn(cell).infected === null)));

  const row = () => getComputedStyle(gallery).gridTemplateColumns.split(" ").length;
  onShortcuts(page.signal, {
    ...look.keys,
    y: () => cells[chosen] && judge(confirmed(cells[chosen])),
    n: () => judge(REJECTED),
    u: undo,
    Backspace: undo,
    ArrowLeft: () => point(chosen - 1),
    ArrowRight: () => point(chosen + 1),
    ArrowUp: () => point(chosen - row()),
    ArrowDown: () => point(chosen + row()),
  });

  return (record, cells) => {
    const [outcome, number] = [outcomeOf(record), (verdict) => cells.filter((cell) => cell.infected === verdict).length];
    verdicts = verdictsOf(cells);
    mark();
    explain();
    figure.ariaBusy = record.recounting; // the last figure stays, dimmed
    if (!record.recounting) {
      fill(figure, statusPill(record), outcome.ci95_pct && [h("b", outcome.words.parasitemia), outcome.words.interval], simulatedBadge(record));
    }
    tally.textContent = `${number(true)} confirmed · ${number(false)} rejected · ${number(null)} not reviewed`;
  };
}

const verdictsOf = (cells) => new Map(cells.map((cell) => [keyOf(cell), { infected: cell.infected, kind: cell.kind ?? "" }]));
