// The instrument's status, kept fresh, and the progress of the job that this screen is waiting for.
import { api, get, OfflineError, once } from "./api.js";
import { attempt, dialog, tell } from "./dialogs.js";
import { button, go, h, pause } from "./dom.js";
import { KIOSK, ownScreen, status } from "./state.js";
import { pathOf } from "./words.js";

export { KIOSK, status };

const SILENCE_MS = 8000;
const changes = new EventTarget();
let [busy, known, asked, answered] = [false, "", 0, 0];

export const working = () => busy;
export const announce = () => changes.dispatchEvent(new Event("change"));

// Draw now, and again whenever the status changes. The header's badge reports a lost connection.
export function onStatus(signal, draw) {
  const redraw = () => attempt(async () => {
    try {
      await draw();
    } catch (error) {
      if (!(error instanceof OfflineError)) throw error;
    }
  });
  changes.addEventListener("change", redraw, { signal });
  return redraw();
}

// Resolves with the first status, and goes on watching.
export async function watchStatus() {
  while (!(await refreshStatus())) await pause(1000);
  let seen = status.job?.state === "running" ? null : status.job?.id;
  (async () => {
    for (;;) {
      await pause(400);
      if (!(await refreshStatus()) || busy || !status.job || status.job.id === seen) continue;
      seen = status.job.id;
      if (status.job.by_button && ownScreen()) runJob(() => status.job);
    }
  })();
}

export async function refreshStatus() {
  const turn = ++asked;
  const fresh = await once("GET", KIOSK ? "status?kiosk" : "status", { signal: AbortSignal.timeout(SILENCE_MS) }).catch(() => null);
  if (turn < answered) return fresh; // a later answer has overtaken it
  answered = turn;
  Object.assign(status, fresh);
  document.querySelector("#offline").hidden = Boolean(fresh);
  document.querySelector("#simulated").hidden = !status.simulated;
  // A job's progress is no change. Coming back after a cut is one.
  const facts = fresh && JSON.stringify(fresh, (key, value) => (["stage", "done"].includes(key) ? null : value));
  if (known !== (known = facts) && fresh) announce();
  return fresh;
}

// Start a job, show its progress, then show the record that it names and no other.
export async function runJob(start) {
  if (busy) return;
  busy = true;
  const panel = progressPanel();
  const job = await attempt(async () => followJob(await start(), panel));
  if (job?.record) await attempt(async () => go(pathOf(await get(`records/${job.record}`))));
  panel.close();
  busy = false;
  if (job?.state === "failed") tell(`${job.title} stopped`, job.message);
  else if (job?.state === "done" && job.message) tell("Done", job.message, "check");
  return job;
}

// The job goes on without the network, so a cut is no failure. The operator may stop waiting.
async function followJob(job, panel) {
  for (let online = true; job.state === "running"; ) {
    if (panel.left) return;
    panel.show(job, online);
    await pause(120);
    try {
      [job, online] = [await once("GET", `jobs/${job.id}`), true];
    } catch (error) {
      if (!(error instanceof OfflineError)) throw error;
      online = false;
    }
  }
  await refreshStatus();
  return job;
}

function progressPanel() {
  for (const open of document.querySelectorAll("dialog")) open.close();
  const [title, stage, bar] = [h("p.eyebrow", "Please wait"), h("h2", "Starting"), h("progress")];
  const cancel = button("Cancel", null, { disabled: true });
  const panel = {
    show(job, online) {
      title.textContent = [job.title, job.subject].filter(Boolean).join(" · ");
      stage.textContent = !online ? "Reconnecting. The work goes on." : job.cancelling ? "Cancelling" : job.stage;
      bar.value = job.done;
      cancel.textContent = online ? "Cancel" : "Stop waiting";
      cancel.disabled = online && job.cancelling;
      cancel.onclick = () => (online ? attempt(() => api("DELETE", `jobs/${job.id}`)) : (panel.left = true));
    },
  };
  dialog("working", (close) => {
    panel.close = close;
    return [h("div.rings", h("i"), h("i"), h("i")), title, stage, bar, cancel];
  }, { modal: true });
  cancel.closest("dialog").oncancel = (event) => event.preventDefault();
  return panel;
}
