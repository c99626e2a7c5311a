// The gallery of flagged cells, each to confirm or reject, and the evidence on the one last touched.
import { Evidence } from "/static/evidence.js";
import { api, get } from "../parts/api.js";
import { attempt } from "../parts/dialogs.js";
import { button, fill, go, h, iconButton, pause } from "../parts/dom.js";
import { warnings } from "../parts/notices.js";
import { operator } from "../parts/operator.js";
import { analyse, watchRecord } from "../parts/records.js";
import { crop, pictures } from "../parts/viewer.js";
import { nameOf, outcomeOf, simulatedBadge, statusPill } from "../parts/words.js";

const PAGE = 60;
const keyOf = (field, cell) => `${field}/${cell}`;

export function reviewScreen(page, number) {
  let [analysis, building, sending] = [null, null, Promise.resolve()];

  // Verdicts go one at a time, so they arrive in the order given. A card shows only what is stored.
  function send(key, decide) {
    const shown = analysis;
    sending = sending.then(() => attempt(async () => {
      await api("PUT", `records/${number}/cells/${key}`, { infected: decide(), analysis: shown, by: operator() });
      await refresh();
    }));
    sending.then(() => pause(120)).then(refresh).catch(() => {}); // the new count, sooner than the status tells of it
  }

  const done = () => sending.then(() => go(`records/${number}`));
  const refresh = watchRecord(page, number, ["cells"], async (record, cells) => {
    if (!record.automatic) return go(`records/${number}`);
    page.title(`Review: ${nameOf(record)}`, "Confirm or reject each flagged cell. Touch again to undo.", `#/records/${number}`);
    if (analysis !== (analysis = record.analysis)) building = build(page, record, cells, send, done);
    (await building)(record, cells);
  });
}

// One analysis's gallery. Returns a way to show the latest verdicts on it.
async function build(page, record, cells, send, done) {
  const [gathered, analyses] = await Promise.all(["evidence", "analyses"].map((route) => get(`records/${record.number}/${route}`, page.signal)));
  const evidence = gathered && await Evidence.load(gathered);
  const tiles = new Map(evidence?.cells.map(([field, cell], index) => [keyOf(field, cell), index]));
  const open = analyses.find((each) => each.number === record.analysis).reviewable;
  const likeliest = cells.map((cell) => ({ ...cell, key: keyOf(cell.field, cell.cell) }))
    .sort((a, b) => (tiles.get(a.key) ?? cells.length) - (tiles.get(b.key) ?? cells.length));
  const [gallery, figure, tally, pictureOf] = [h("div.gallery"), h("p"), h("small"), pictures(record)];
  const [panel, explain] = evidence ? evidencePanel(evidence) : [];
  const cards = new Map();
  let verdicts = new Map();

  function point(key) {
    for (const [each, { element }] of cards) element.ariaCurrent = each === key ? "true" : null;
    explain?.(tiles.get(key));
  }

  function card(cell) {
    const { key } = cell;
    const view = record.views.find((view) => view.field === cell.field);
    const canvas = tiles.has(key) || !view ? h("canvas", { width: 64, height: 64 }) : crop(cell, view, pictureOf(view));
    if (tiles.has(key)) evidence.drawPair(tiles.get(key), canvas);
    const choice = (symbol, name, verdict) => Object.assign(
      iconButton(symbol, name, () => send(key, () => (verdicts.get(key) === verdict ? null : verdict))), { disabled: !open });
    const [yes, no] = [choice("check", "Confirm", true), choice("cross", "Reject", false)];
    const caption = tiles.has(key) ? Evidence.percent(cell.probability) : `${cell.dry_mass_pg.toFixed(0)} pg`;
    const element = h("figure", { onclick: () => point(key) }, canvas, h("figcaption", caption), yes, no);
    cards.set(key, { element, yes, no });
    return element;
  }

  function mark() {
    for (const [key, { element, yes, no }] of cards) {
      const verdict = verdicts.get(key);
      element.className = { true: "confirmed", false: "rejected" }[verdict] ?? "";
      [yes.ariaPressed, no.ariaPressed] = [verdict === true, verdict === false];
    }
  }

  function showMore() {
    gallery.append(...likeliest.slice(cards.size, cards.size + PAGE).map(card));
    more.hidden = cards.size >= likeliest.length;
    mark();
  }

  const more = button("Show more cells", showMore, { kind: "quiet" });
  page.show({ className: panel ? "review split" : "review" },
    !open && warnings(["This result is from an earlier lidhm. Analyse it again to go on reviewing; its verdicts are kept."]),
    h("div.scrolls", gallery, more), panel,
    h("footer.actions", h("div.tally", figure, tally),
      !open && button("Analyse again", () => analyse(record)),
      button("Done", done, { kind: "primary" })));
  showMore();
  point(likeliest[0]?.key);

  return (record, cells) => {
    const [outcome, given] = [outcomeOf(record), (verdict) => cells.filter((cell) => cell.infected === verdict).length];
    verdicts = new Map(cells.map((cell) => [keyOf(cell.field, cell.cell), cell.infected]));
    mark();
    figure.ariaBusy = record.recounting; // the last figure stays, dimmed
    if (!record.recounting) {
      fill(figure, statusPill(record), outcome.ci95_pct && [h("b", outcome.words.parasitemia), outcome.words.interval], simulatedBadge(record));
    }
    tally.textContent = `${given(true)} confirmed · ${given(false)} rejected · ${given(null)} not reviewed`;
  };
}

// Returns the panel, and a way to put one of the evidence's cells in it.
function evidencePanel(evidence) {
  const square = (ariaLabel) => h("canvas", { width: 128, height: 128, role: "img", ariaLabel });
  const [cell, healthy] = [square("Phase of the chosen cell"), square("Phase of a typical healthy cell")];
  const plot = h("canvas", { role: "img", ariaLabel: "Dry mass against lopsidedness, with the chosen cell ringed" });
  const [about, scale] = [h("figcaption"), h("small")];
  const traits = ([, , , mass, lopsided]) => h("small", `${mass.toFixed(1)} pg`, h("br"), `Lopsidedness ${lopsided.toFixed(2)}`);
  let shown;

  function explain(index) {
    shown = index;
    panel.classList.toggle("idle", index === undefined);
    if (index === undefined) return fill(scale, "This analysis did not flag that cell.");
    const peak = evidence.drawPair(index, cell, healthy);
    fill(about, h("b", `Probability ${Evidence.percent(evidence.cells[index][2])}`), traits(evidence.cells[index]));
    fill(scale, `Each is ${evidence.width_um} µm wide. Phase: 0 to ${peak.toFixed(1)} rad.`);
    Object.assign(plot, { width: 2 * plot.clientWidth, height: 2 * plot.clientHeight });
    evidence.drawPlot(index, plot);
  }

  const frame = h("div.plot", plot);
  const panel = h("aside.evidence",
    h("figure", cell, about),
    h("figure", healthy, h("figcaption", evidence.healthy ? [h("b", "Typical, not flagged"), traits(evidence.healthy)] : "Every cell is flagged.")),
    scale, frame);
  new ResizeObserver(() => explain(shown)).observe(frame);
  return [panel, explain];
}
