// Keeping a screen true to the records, whoever changes them, and what several screens do to a record.
import { api, get } from "./api.js";
import { confirm } from "./dialogs.js";
import { button, go, h } from "./dom.js";
import { operator } from "./operator.js";
import { onStatus, runJob } from "./status.js";
import { nameOf } from "./words.js";

// Draw what `load` gives now, and again whenever that changes. Returns a way to look again at once.
export function watch(page, load, draw) {
  let [asked, answered, drawn] = [0, 0];
  async function refresh() {
    const turn = ++asked;
    const fresh = await load().catch((error) => (error.status === 404 ? null : Promise.reject(error)));
    if (turn < answered || page.signal.aborted) return; // a later answer has overtaken it
    answered = turn;
    if (drawn === (drawn = JSON.stringify(fresh))) return;
    if (fresh) return draw(fresh);
    page.title("No such record", null, "#/history");
    page.show({ className: "empty" }, h("p", "This record has been deleted."), button("History", () => go("history")));
  }
  onStatus(page.signal, refresh);
  return refresh;
}

// `draw` is given the record, and then each of its `routes`.
export function watchRecord(page, number, routes, draw) {
  const load = () => Promise.all(["", ...routes].map((route) => get(`records/${number}${route && `/${route}`}`, page.signal)));
  return watch(page, load, (answers) => draw(...answers));
}

export const analyse = (record, calibration) => runJob(() => api("POST", `records/${record.number}/analysis`, { calibration, by: operator() }));

export async function remove(record, then) {
  const question = `Record ${record.number} is removed for good, with its frames, results and reviews.`;
  if (!(await confirm(`Delete ${nameOf(record)}?`, question, "Delete"))) return;
  await api("DELETE", `records/${record.number}`);
  go(then);
}
