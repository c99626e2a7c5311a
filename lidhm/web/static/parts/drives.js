// Files off and onto the instrument. Its own screen has only USB drives; any other has its browser too.
import { api, get } from "./api.js";
import { attempt, choose, dialog } from "./dialogs.js";
import { button, h, icon, pause } from "./dom.js";
import { KIOSK } from "./state.js";
import { runJob } from "./status.js";
import { count, gigabytes } from "./words.js";

const BROWSER = Symbol("this browser");

const driveOptions = (drives) => drives.map((drive) => (
  { label: `USB drive ${drive.name}`, detail: `${gigabytes(drive.free_bytes)} free`, value: drive.name }
));
const onDrive = (drive, route) => `drives/${encodeURIComponent(drive)}/${route}`;

// A drive's name, once one is plugged in. Undefined if the operator gives up.
export async function chooseDrive(title) {
  let drives = await get("drives");
  if (!drives.length) drives = await awaitDrive();
  return drives?.length > 1 ? choose(title, driveOptions(drives)) : drives?.[0].name;
}

function awaitDrive() {
  let open = true;
  return dialog("question", (close) => {
    (async () => {
      for (await pause(700); open; await pause(700)) {
        const drives = await get("drives").catch(() => []);
        if (drives.length) close(drives);
      }
    })();
    return [
      h("h2", icon("download"), "Plug in a USB drive"),
      h("p", "It must be formatted as FAT32 or exFAT. This goes on by itself once the instrument sees it."),
      h("footer", button("Cancel", () => close())),
    ];
  }).finally(() => (open = false));
}

async function destination() {
  if (KIOSK) return chooseDrive("Save to");
  const drives = await get("drives");
  return drives.length ? choose("Save to", [{ label: "This browser", value: BROWSER }, ...driveOptions(drives)]) : BROWSER;
}

// Fetched first, because a link would save a refusal as if it were the file.
export async function download(route) {
  const [blob, disposition] = await api("GET", route, undefined, undefined,
    async (response) => [await response.blob(), response.headers.get("Content-Disposition")]);
  const href = URL.createObjectURL(blob);
  h("a", { href, download: /filename="?([^";]+)/.exec(disposition)[1] }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const saveFile = (route) => attempt(async () => {
  const pdf = route.includes(".pdf");
  const drive = await (pdf ? chooseDrive("Save to") : destination());
  if (drive === BROWSER) return download(route);
  if (drive) await runJob(() => api("POST", onDrive(drive, "files"), { route: route.replace(".pdf", ".html"), pdf }));
});

// `selection` is { q } for a search, or { record } for one record.
export const exportTable = (file, selection) => attempt(async () => {
  const drive = await destination();
  if (drive === BROWSER) return download(`exports/${file}?${new URLSearchParams(selection)}`);
  if (drive) await runJob(() => api("POST", `exports/${file}`, { ...selection, drive }));
});

// The instrument has no printer, and a browser makes its own PDF when it prints. `query` follows each file's name.
export function reportButtons(folder, iframe, query = "") {
  const save = (label, file, kind) => button(label, () => saveFile(`${folder}/${file}${query}`), { symbol: "download", kind });
  if (KIOSK) return [save("HTML", "report.html"), save("JSON", "result.json"), save("Save PDF to USB", "report.pdf", "primary")];
  return [save("Report", "report.html"), save("JSON", "result.json"), button("Print", () => iframe.contentWindow.print(), { kind: "primary" })];
}

// Walks a drive's folders until one of the options that `offer` makes of a folder's pictures is chosen.
async function browse(offer) {
  const drive = await chooseDrive("Open from");
  for (let folder = []; drive; ) {
    const { folders, frames, left_out } = await get(onDrive(drive, `frames?${new URLSearchParams({ folder: folder.join("/") })}`));
    const choice = await choose(folder.at(-1) ?? `USB drive ${drive}`, [
      folder.length > 0 && { label: "Back", detail: folder.at(-2) ?? `USB drive ${drive}`, value: { open: folder.slice(0, -1) } },
      ...folders.map((name) => ({ label: name, detail: "Folder", value: { open: [...folder, name] } })),
      ...offer(folder, frames),
      left_out > 0 && { label: `${count(left_out, "more name")} cannot be listed. Put them in another folder.` },
    ]);
    if (!choice?.open) return choice && [drive, choice];
    folder = choice.open;
  }
}

async function sendFromDrive(route, order, offer) {
  const [drive, choice] = (await browse(offer)) ?? [];
  if (choice) return runJob(() => api("POST", onDrive(drive, route), { ...choice, order }));
}

export const uploadFromDrive = (order) => sendFromDrive("uploads", order, (folder, frames) => [
  ...frames.map((name) => ({ label: name, value: { path: [...folder, name].join("/") } })),
  !frames.length && { label: "There is no hologram in this folder." },
]);

export const smearFromDrive = (order) => sendFromDrive("smears", order, (folder, frames) => [
  frames.length ? { label: `Use the ${count(frames.length, "photograph")} here`, detail: "As one smear", value: { folder: folder.join("/") } }
    : { label: "There is no photograph in this folder." },
]);
