// How the review shows a hologram's flagged cells: each one's phase, and the evidence on the chosen one.
import { Evidence } from "/static/evidence.js";
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { crop, pictures } from "./viewer.js";
import { keyOf } from "./words.js";

export async function hologramCells(record, cells, signal) {
  const gathered = await get(`records/${record.number}/evidence`, signal);
  const evidence = gathered && await Evidence.load(gathered);
  const tiles = new Map(evidence?.cells.map(([field, cell], index) => [keyOf({ field, cell }), index]));
  const [panel, explain] = evidence ? evidencePanel(evidence) : [];
  const [tileOf, pictureOf] = [(cell) => tiles.get(keyOf(cell)), pictures(record)];
  return {
    cells: cells.toSorted((a, b) => (tileOf(a) ?? cells.length) - (tileOf(b) ?? cells.length)),
    panel,
    explain: (cell) => explain?.(cell && tileOf(cell)),
    caption: (cell) => (tiles.has(keyOf(cell)) ? Evidence.percent(cell.probability) : `${cell.dry_mass_pg.toFixed(0)} pg`),
    picture(cell) {
      const [tile, view] = [tileOf(cell), record.views.find((view) => view.field === cell.field)];
      const canvas = tile !== undefined || !view ? h("canvas", { width: 64, height: 64 }) : crop(cell, view, pictureOf(view));
      if (tile !== undefined) evidence.drawPair(tile, canvas);
      return canvas;
    },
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
