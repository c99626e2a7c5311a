// The instrument's status, kept fresh, and the progress of the job that this screen is waiting for.
import { api, get, OfflineError } from "./api.js";
import { attempt, tell } from "./dialogs.js";
import { button, go, h, pause } from "./dom.js";
import { pathOf } from "./words.js";

export const status = {};

export const AT_THE_INSTRUMENT = ["127.0.0.1", "localhost", "[::1]"].includes(location.hostname);
let busy = false;

// Resolves with the first status, and goes on watching.
export async function watchStatus() {
  while (!(await refreshStatus())) await pause(1000);
  let seen = status.job?.state === "running" ? null : status.job?.id;
  (async () => {
    for (;;) {
      await pause(400);
      if (!(await refreshStatus()) || busy || !status.job || status.job.id === seen) continue;
      seen = status.job.id;
      if (status.job.by_button && AT_THE_INSTRUMENT) runJob(() => status.job);
    }
  })();
}

export async function refreshStatus() {
  const fresh = await get("status").catch(() => null);
  Object.assign(status, fresh);
  document.querySelector("#offline").hidden = Boolean(fresh);
  document.querySelector("#simulated").hidden = !status.simulated;
  return fresh;
}

// Start a job, show its progress, then show the record that it names and no other.
export async function runJob(start) {
  if (busy) return;
  busy = true;
  const panel = progressPanel();
  const job = await attempt(async () => {
    let job = await start();
    while (job.state === "running") {
      panel.show(job);
      await pause(120);
      job = await get(`jobs/${job.id}`);
    }
    await refreshStatus();
    return job;
  });
  panel.remove();
  busy = false;
  if (job?.record) await attempt(async () => go(pathOf(await get(`records/${job.record}`))));
  if (job?.state === "failed") tell(`${job.title} stopped`, job.message);
  else if (job?.state === "done" && job.message) tell("Done", job.message, "check");
  return job;
}

function progressPanel() {
  for (const open of document.querySelectorAll("dialog")) open.close();
  const [title, stage, bar] = [h("p.eyebrow", "Please wait"), h("h2", "Starting"), h("progress")];
  const cancel = button("Cancel", null, { disabled: true });
  const rings = h("div.rings", h("i"), h("i"), h("i"));
  const element = h("dialog.working", { oncancel: (event) => event.preventDefault() }, h("div", rings, title, stage, bar, cancel));
  document.body.append(element);
  element.showModal();
  return {
    remove: () => element.remove(),
    show(job) {
      title.textContent = [job.title, job.subject].filter(Boolean).join(" · ");
      stage.textContent = job.cancelling ? "Cancelling" : job.stage;
      bar.value = job.done;
      cancel.disabled = job.cancelling;
      cancel.onclick = () => attempt(() => api("DELETE", `jobs/${job.id}`));
    },
  };
}

// Draw a record now, and again whenever it changes, until the service has finished with it.
export async function followRecord(number, signal, draw) {
  for (let drawn; ; await pause(200)) {
    try {
      const record = await get(`records/${number}`, signal);
      const answer = JSON.stringify({ ...record, state: null });
      if (answer !== drawn) await draw(record);
      drawn = answer;
      if (["done", "failed"].includes(record.state)) return record;
    } catch (error) {
      if (drawn && error.status === 404) return null; // it has just been deleted
      if (!(error instanceof OfflineError)) throw error;
    }
  }
}
