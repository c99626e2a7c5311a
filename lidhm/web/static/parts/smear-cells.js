// How the review shows a smear's cells: every one, likeliest first, and the chosen one in its surroundings.
import { Evidence } from "/static/evidence.js";
import { get } from "./api.js";
import { button, fill, h } from "./dom.js";
import { shieldLastTap } from "./taps.js";
import { capitalised, keyOf } from "./words.js";

const CELLS_ACROSS = 5; // in a close-up
const LEFT_OUT = "photograph left out";
const SHORT = { trophozoite: "troph.", gametocyte: "gameto." };
const CHOICES = [
  ["r", "Ring", true, "ring"], ["t", "Trophozoite", true, "trophozoite"], ["s", "Schizont", true, "schizont"], ["g", "Gametocyte", true, "gametocyte"],
  ["p", "Stage unsure", true, ""], ["n", "No parasite", false, ""], ["w", "White cell", false, "white cell"], ["d", "Debris", false, "debris"],
].map(([key, name, infected, kind]) => ({ key, name, verdict: { infected, kind } }));

const called = ({ infected, kind }) => kind || (infected ? "parasite" : "no parasite");

export async function smearCells(record, _, signal, judge) {
  const [cells, fields] = await Promise.all(["cells?all=true", "fields"].map((route) => get(`records/${record.number}/${route}`, signal)));
  const names = new Map(fields.map((each) => [each.field, each.uploaded_as]));
  const [canvas, about] = [h("canvas", { role: "img", ariaLabel: "The chosen cell in its surroundings" }), h("p.about")];
  // The next cell comes up under the finger, and a double tap must not judge it unseen.
  const buttons = CHOICES.map(({ key, name, verdict }) => (
    button([h("kbd", key.toUpperCase()), name], () => (judge(verdict), shieldLastTap()), { ariaLabel: name, ariaKeyShortcuts: key, kind: verdict.infected ? "yes" : "no" })
  ));
  const frame = h("div.stage", canvas);
  let [image, seen] = [null, false];

  function draw() {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    const context = Object.assign(Object.assign(canvas, { width, height }).getContext("2d"), { imageSmoothingQuality: "high" });
    seen = Boolean(image?.naturalWidth && image.complete);
    if (!seen) return;
    // It fills the panel, and has a pixel for each of the photograph's as long as the cell itself still fits.
    const own = image.naturalWidth;
    const side = Math.max(width, height, Math.min(own, (Math.min(width, height) * CELLS_ACROSS) / 1.3));
    context.drawImage(image, Math.round((width - side) / 2), Math.round((height - side) / 2), side, side);
    const [from, length, thick] = [(0.7 * side) / CELLS_ACROSS, 14 * devicePixelRatio, 2 * devicePixelRatio];
    context.translate(width / 2, height / 2);
    for (let turn = 0; turn < 4; turn++) {
      context.rotate(Math.PI / 2);
      context.fillRect(from, -thick / 2, length, thick);
    }
  }

  function explain(cell, verdict, picture) {
    if (!cell) return fill(about, "No cell was found.");
    const model = [cell.stage && capitalised(cell.stage), Evidence.percent(cell.probability), cell.excluded_as && `(${cell.excluded_as})`];
    fill(about,
      h("b", model.filter(Boolean).join(" ")),
      h("small", `${names.get(cell.field)} at ${Math.round(cell.x_px)}, ${Math.round(cell.y_px)}`));
    CHOICES.forEach((choice, index) => {
      buttons[index].ariaPressed = choice.verdict.infected === verdict.infected && choice.verdict.kind === verdict.kind;
    });
    if (!picture || image === picture.firstChild) return;
    image = picture.firstChild;
    // The next is fetched too, so that it is there when this one has been judged.
    for (const each of [image, picture.parentElement.nextElementSibling?.querySelector("img")]) if (each) each.loading = "eager";
    draw();
  }

  function picture(cell) {
    const src = `/api/records/${record.number}/cells/${keyOf(cell)}/picture?analysis=${record.analysis}`;
    const element = h("img", { loading: "lazy", alt: "", src, onload: () => element === image && draw() });
    element.onerror = () => get(`records/${record.number}/cells/${keyOf(cell)}/picture`, signal).catch((error) => {
      if (error.status) fill(frame, h("div.cover", h("p", { role: "alert" }, error.message)));
    });
    return h("div.closeup", element);
  }

  new ResizeObserver(draw).observe(frame);
  return {
    cells,
    className: "smear",
    panel: h("aside.specimen", frame, about, h("div.choices", buttons)),
    keys: Object.fromEntries(CHOICES.map(({ key, verdict }) => [key, () => judge(verdict)])),
    explain,
    picture,
    unseen: () => !seen,
    heading: (cell) => (cell.excluded_as === LEFT_OUT ? "In photographs that were not counted" : cell.flagged ? "" : "Below the flag threshold"),
    caption(cell, verdict) {
      const short = (word) => SHORT[word] ?? word;
      return verdict.infected === null ? `${short(cell.stage)} ${Evidence.percent(cell.probability).replace("over ", ">")}`.trim() : short(called(verdict));
    },
  };
}
