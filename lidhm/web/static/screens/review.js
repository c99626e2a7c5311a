// The gallery of flagged cells, each to confirm or reject.
import { api, get } from "../parts/api.js";
import { attempt } from "../parts/dialogs.js";
import { button, fill, go, h, iconButton } from "../parts/dom.js";
import { followRecord } from "../parts/status.js";
import { crop, pictures } from "../parts/viewer.js";
import { nameOf, outcomeOf, recounting, simulatedBadge, statusPill } from "../parts/words.js";

const PAGE = 120;

export async function reviewScreen(page, number) {
  const [record, cells] = await Promise.all([get(`records/${number}`, page.signal), get(`records/${number}/cells`, page.signal)]);
  if (!record.automatic) return go(`records/${number}`);
  page.title(`Review: ${nameOf(record)}`, "Confirm or reject each flagged cell. Touch again to undo.", `#/records/${number}`);
  const [gallery, tally, figure, pictureOf] = [h("div.gallery"), h("div.tally"), h("p"), pictures(record)];
  let [sending, following] = [Promise.resolve()];

  // While the cells are counted again, the last figure stays, dimmed.
  function summarise(record) {
    const outcome = outcomeOf(record);
    const given = (verdict) => cells.filter((cell) => cell.infected === verdict).length;
    figure.ariaBusy = recounting(record, cells);
    if (!recounting(record, cells)) {
      fill(figure, statusPill(record), outcome?.ci95_pct && [h("b", outcome.words.parasitemia), outcome.words.interval], simulatedBadge(record));
    }
    fill(tally, figure, h("small", `${given(true)} confirmed · ${given(false)} rejected · ${given(null)} not reviewed`));
  }

  function follow() {
    following = new AbortController();
    attempt(() => followRecord(number, AbortSignal.any([page.signal, following.signal]), summarise));
  }

  // Verdicts go one at a time, so they arrive in the order given. A card shows only what is stored.
  function send(cell, verdict, mark) {
    sending = sending.then(() => attempt(async () => {
      following.abort();
      const infected = cell.infected === verdict ? null : verdict;
      const changed = await api("PUT", `records/${number}/cells/${cell.field}/${cell.cell}`, { infected });
      cell.infected = infected;
      mark();
      summarise(changed);
      follow();
    }));
  }

  function card(cell) {
    const view = record.views.find((view) => view.field === cell.field);
    const yes = iconButton("check", "Confirm", () => send(cell, true, mark));
    const no = iconButton("cross", "Reject", () => send(cell, false, mark));
    const element = h("figure", crop(cell, view, pictureOf(view)), h("figcaption", `${cell.dry_mass_pg.toFixed(0)} pg`), yes, no);
    function mark() {
      element.className = { true: "confirmed", false: "rejected", null: "" }[cell.infected];
      [yes.ariaPressed, no.ariaPressed] = [cell.infected === true, cell.infected === false];
    }
    mark();
    return element;
  }

  function showMore() {
    gallery.append(...cells.slice(gallery.children.length, gallery.children.length + PAGE).map(card));
    more.hidden = gallery.children.length >= cells.length;
  }

  const more = button("Show more cells", showMore, { kind: "quiet" });
  page.show({ className: "review" }, h("div.scrolls", gallery, more),
    h("footer.actions", tally, button("Done", () => sending.then(() => go(`records/${number}`)), { kind: "primary" })));
  showMore();
  follow();
}
