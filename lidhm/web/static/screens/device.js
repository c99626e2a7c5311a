// The instrument's own state and upkeep.
import { api, get } from "../parts/api.js";
import { attempt, choose, confirm, tell } from "../parts/dialogs.js";
import { button, go, h, icon, pause } from "../parts/dom.js";
import { driveOptions } from "../parts/drives.js";
import { describeCalibration } from "../parts/live.js";
import { runJob, status } from "../parts/status.js";
import { count, gigabytes } from "../parts/words.js";

export async function deviceScreen(page) {
  page.title("Device", `lidhm ${status.version}`);
  const { health, card, calibration } = await get("device", page.signal);
  const tile = (name, value, detail, trouble) => h(trouble ? "section.card.trouble" : "section.card", h("small", name), h("b", value), h("p", detail));
  const camera = tile("Camera", "Checking…");
  page.show({ className: "device" },
    h("div.scrolls",
      status.notices.map((notice) => h("p.reason", icon("warning"), notice)),
      h("div.tiles",
        camera,
        tile("Temperature", health.temperature_c === null ? "Not reported" : `${health.temperature_c.toFixed(0)} °C`,
          health.warnings.join(" ") || (health.throttled !== null ? "No throttling, and no low voltage." : "This computer does not report throttling."), health.warnings.length),
        tile("Card", `${count(card.captures_left, "capture")} left`, `${gigabytes(card.spare_bytes)} to spare. ${count(card.frames, "frame")} on the card.`, card.captures_left < 20),
        tile("Calibration", calibration?.name ?? "None", calibration ? describeCalibration(calibration) : "Calibrate from a healthy donor.", !calibration),
      )),
    h("footer.actions",
      button("Blank frame", () => attempt(blank), { symbol: "capture" }),
      button("Move frames to USB", () => attempt(moveFrames), { symbol: "download" }),
      button("Shut down", () => attempt(shutDown), { kind: "warn", symbol: "power" })));
  camera.replaceWith(tile("Camera", ...(await checkCamera(page.signal))));
}

// The camera is ready only if a frame really arrives.
async function checkCamera(signal) {
  try {
    while (!(await api("POST", "preview", undefined, signal))) await pause(300);
    const { camera } = await get("device", signal);
    return ["Ready", Object.entries(camera ?? {}).map(([name, fact]) => h("span", name === "Camera" ? fact : `${name}: ${fact}`))];
  } catch (error) {
    return ["Not ready", error.message, true];
  }
}

async function blank() {
  const advice = "Take the chamber out and close the lid. Later captures are divided by this frame, which removes dust and shading.";
  if (await confirm("Take a blank frame?", advice, "Take it", "primary")) await runJob(() => api("POST", "blank"));
}

async function moveFrames() {
  const drives = await get("drives");
  if (!drives.length) return tell("No USB drive", "Plug a USB drive into the instrument, then try again.");
  const drive = drives.length > 1 ? await choose("Move frames to", driveOptions(drives)) : drives[0].name;
  const days = drive && await choose("Which frames? Their results stay here.", [
    { label: "Older than 30 days", value: 30 }, { label: "Older than 7 days", value: 7 }, { label: "All", value: 0 },
  ]);
  if (days === undefined) return;
  await runJob(() => api("POST", "device/move-frames", { drive, older_than_days: days }));
  go("device");
}

async function shutDown() {
  if (!(await confirm("Shut down?", "Wait until the green light stops blinking before you unplug the instrument.", "Shut down"))) return;
  await api("POST", "device/shut-down");
  tell("Shutting down", "Unplug the instrument once its green light stops blinking.", "power");
}
