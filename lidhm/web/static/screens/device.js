// The instrument's own state and upkeep.
import { api, get, once } from "../parts/api.js";
import { clock, dateNow, placeOf, setClock, timeNow, UNSET } from "../parts/clock.js";
import { attempt, choose, confirm, dialog, tell } from "../parts/dialogs.js";
import { button, fill, h, pause } from "../parts/dom.js";
import { chooseDrive } from "../parts/drives.js";
import { calibrationInUse, describeCalibration, exposureTime } from "../parts/live.js";
import { plain, warnings } from "../parts/notices.js";
import { onStatus, runJob, status } from "../parts/status.js";
import { capitalised, count, gigabytes, moment } from "../parts/words.js";

const CHECK_EVERY_MS = 8000;
const CAMERA_PATIENCE_MS = 30_000;
const FEW_CAPTURES = 20;

export function deviceScreen(page) {
  page.title("Device", `lidhm ${status.version}`);
  const body = h("div.state");
  page.show({ className: "device" }, body, h("footer.actions",
    button("Blank frame", () => attempt(blank), { symbol: "capture" }),
    button("Check the rig", () => attempt(checkRig), { symbol: "check" }),
    button("Move frames", () => attempt(moveFrames), { symbol: "download" }),
    button("Shut down", () => attempt(shutDown), { kind: "warn", symbol: "power" })));
  let [camera, name, drawn, drawing] = [{ state: "Checking…" }, "", "", Promise.resolve()];

  async function draw() {
    const [device, inUse] = await Promise.all([get("device", page.signal), calibrationInUse(page.signal)]);
    name = device.camera?.Camera ?? name;
    const tiles = describe(device, inUse, camera, name);
    const texts = [...tiles.flatMap((tile) => tile.problems ?? []), ...status.notices];
    if (drawn !== (drawn = JSON.stringify([tiles, texts]))) fill(body, warnings(texts), h("div.tiles", tiles.map(tile)));
  }

  const redraw = () => (drawing = drawing.catch(() => {}).then(draw));
  onStatus(page.signal, redraw);
  (async () => {
    while (!page.signal.aborted) {
      camera = (await checkCamera(page.signal)) ?? camera;
      await redraw().catch(() => {}); // the status reports what the service cannot answer
      await pause(status.job?.state === "running" ? 1000 : CHECK_EVERY_MS);
    }
  })();
}

function describe({ health, card, blank }, { calibration, problem }, camera, name) {
  const full = card.captures_left < FEW_CAPTURES;
  return [
    { name: "Camera", value: camera.state, detail: camera.exposure && `${name}. Exposure ${camera.exposure}.`, problems: [camera.problem] },
    { name: "Blank frame", value: blank ? "Taken" : "None yet", detail: blank ? moment(blank) : "It removes dust and shading." },
    {
      name: "Calibration", value: status.calibration ?? "None", problems: [problem], lacking: !status.calibration,
      detail: calibration ? describeCalibration(calibration) : problem ? "Cannot be read" : "Calibrate from a healthy donor.",
    },
    {
      name: "Temperature", value: health.temperature_c === null ? "Not reported" : `${health.temperature_c.toFixed(0)} °C`, problems: health.warnings,
      detail: health.throttled === null ? "This computer does not report throttling." : !health.warnings.length && "No throttling, and no low voltage.",
    },
    {
      name: "Card", value: `${count(card.captures_left, "capture")} left`, detail: `${gigabytes(card.spare_bytes)} to spare. ${count(card.frames, "frame")} on the card.`,
      problems: [full && "The card is nearly full. Move frames to a USB drive."],
    },
    {
      name: "Date and time", value: clock.trusted ? timeNow() : "Not set", detail: [dateNow(), clock.zone && placeOf(clock.zone)].filter(Boolean).join(" · "),
      problems: [!clock.trusted && UNSET], onclick: clock.settable && (() => attempt(setClock)),
    },
  ];
}

function tile({ name, value, detail, problems, lacking, onclick }) {
  const trouble = lacking || problems?.some(Boolean) ? ".trouble" : "";
  return h(`${onclick ? "button" : "section"}.card${trouble}`, { onclick: onclick || null }, h("small", name), h("b", value), h("p", detail));
}

// Ready means that a capture would be accepted now. The first answer may be to a question from before.
async function checkCamera(signal) {
  const deadline = performance.now() + CAMERA_PATIENCE_MS;
  try {
    for (let answers = 0; performance.now() < deadline; await pause(100)) {
      if (status.job?.state === "running") return null;
      const view = await once("POST", "preview", { signal });
      if (!view || ++answers < 2 || !view.settled) continue;
      return view.problem ? { state: "Not ready", problem: view.problem } : { state: "Ready", exposure: exposureTime(view) };
    }
    return { state: "Not ready", problem: "The camera gives no steady picture. Close the lid, and check the ribbon cable." };
  } catch (error) {
    return { state: "Not ready", problem: error.message };
  }
}

async function blank() {
  const advice = "Take the chamber out and close the lid. Later captures are divided by this frame, which removes dust and shading.";
  if (await confirm("Take a blank frame?", advice, "Take it", "primary")) await runJob(() => api("POST", "blank"));
}

const GRADES = ["poor", "fair", "unknown", "good"];

async function checkRig() {
  const advice = "Load dilute healthy blood and let it settle. One frame is taken to grade the light and the optics, and is not kept.";
  if (!(await confirm("Check the rig?", advice, "Check it", "primary"))) return;
  if ((await runJob(() => api("POST", "device/rig-check")))?.state !== "done") return;
  const { summary, readings, notes, source } = await get("device/rig-check");
  const row = ({ name, grade, found, advice }) => h(`div.reading.${grade}`,
    h("span.pill", capitalised(grade)), h("div", h("b", name), `: ${found}`, advice && h("small", plain(advice))));
  await dialog("message.list", (close) => [
    h("h2", source.simulated ? "Rig check (simulated)" : "Rig check"),
    h("p", { role: "alert" }, summary),
    h("div.options", GRADES.flatMap((grade) => readings.filter((each) => each.grade === grade)).map(row), notes.map((note) => h("p", h("small", plain(note))))),
    h("footer", button("OK", () => close(), { kind: "primary" })),
  ], { modal: true });
}

async function moveFrames() {
  const drive = await chooseDrive("Move frames to");
  const days = drive && await choose("Which frames? Their results stay here.", [
    { label: "Older than 30 days", value: 30 }, { label: "Older than 7 days", value: 7 }, { label: "All", value: 0 },
  ]);
  if (days !== undefined) await runJob(() => api("POST", "device/move-frames", { drive, older_than_days: days }));
}

async function shutDown() {
  if (!(await confirm("Shut down?", "Wait until the green light stops blinking before you unplug the instrument.", "Shut down"))) return;
  await api("POST", "device/shut-down");
  tell("Shutting down", "Unplug the instrument once its green light stops blinking.", "power");
}
