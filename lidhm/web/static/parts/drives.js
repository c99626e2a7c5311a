// Sending things off the instrument: to this browser, or to a USB drive in the instrument.
import { api, get } from "./api.js";
import { choose } from "./dialogs.js";
import { h } from "./dom.js";
import { runJob } from "./status.js";
import { gigabytes } from "./words.js";

export const download = (path) => h("a", { href: `/api/${path}`, download: "" }).click();

export const driveOptions = (drives) => drives.map((drive) => (
  { label: `USB drive ${drive.name}`, detail: `${gigabytes(drive.free_bytes)} free`, value: drive.name }
));

// `selection` is { q } for a search, or { record } for one record.
export async function exportTable(table, selection) {
  const drives = await get("drives");
  const drive = drives.length ? await choose("Save to", [...driveOptions(drives), { label: "This browser", value: null }]) : null;
  if (drive) return runJob(() => api("POST", `exports/${table}.csv`, { ...selection, drive }));
  if (drive === null) download(`exports/${table}.csv?${new URLSearchParams(selection)}`);
}
