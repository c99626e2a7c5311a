// The frame round the screens: the navigation, the routes and the status that they all watch.
import { watchClock } from "./parts/clock.js";
import { attempt } from "./parts/dialogs.js";
import { h, icon } from "./parts/dom.js";
import { onTyping } from "./parts/keyboard.js";
import { scanNextSample, watchNextSample } from "./parts/sample.js";
import { watchStatus } from "./parts/status.js";
import { shieldLastTap } from "./parts/taps.js";
import { calibrationsScreen, donorScreen } from "./screens/calibrate.js";
import { captureScreen } from "./screens/capture.js";
import { detailsScreen } from "./screens/details.js";
import { deviceScreen } from "./screens/device.js";
import { historyScreen } from "./screens/history.js";
import { reportScreen, resultScreen } from "./screens/result.js";
import { reviewScreen } from "./screens/review.js";
import { smearScreen } from "./screens/smear.js";
import { trendScreen } from "./screens/trend.js";

const TABS = { capture: "Capture", history: "History", calibrate: "Calibrate", device: "Device" };
const ROUTES = [
  [/^history$/, "history", historyScreen],
  [/^records\/(\d+)$/, "history", resultScreen],
  [/^records\/(\d+)\/add$/, "capture", captureScreen],
  [/^records\/(\d+)\/cells$/, "history", reviewScreen],
  [/^records\/(\d+)\/details$/, "history", detailsScreen],
  [/^records\/(\d+(?:\/analyses\/\d+)?)\/report$/, "history", reportScreen],
  [/^records\/(\d+)\/trend$/, "history", trendScreen],
  [/^smears\/(\d+|new)$/, "history", smearScreen],
  [/^calibrate$/, "calibrate", calibrationsScreen],
  [/^donors\/(\d+|new)$/, "calibrate", donorScreen],
  [/^device$/, "device", deviceScreen],
  [/^/, "capture", captureScreen],
];

let leaving = new AbortController();

// Each visit gets elements of its own, so a late answer for one sample cannot land on another's screen.
function route() {
  leaving.abort();
  leaving = new AbortController();
  shieldLastTap();
  const path = location.hash.slice(2);
  const [pattern, tab, screen] = ROUTES.find(([pattern]) => pattern.test(path));
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#/${tab}` ? "page" : null;
  const [body, heading] = [h("div.screen"), h("div")];
  document.querySelector("main").replaceChildren(body);
  document.querySelector("#heading").replaceChildren(heading);
  const page = {
    signal: leaving.signal,
    show: (...children) => body.replaceChildren(h("div", ...children)),
    title: (title, detail, back) => heading.replaceChildren(
      back ? h("a.back", { href: back, ariaLabel: "Back" }, icon("back")) : "",
      h("div", h("h1", title), detail && h("p", detail)),
    ),
  };
  attempt(() => screen(page, pattern.exec(path)[1]));
}

document.querySelector("nav").append(
  ...Object.entries(TABS).map(([tab, name]) => h("a", { href: `#/${tab}` }, icon(tab), name)),
);
await watchStatus();
watchNextSample();
watchClock(document.querySelector("nav"));
onTyping(new AbortController().signal, scanNextSample);
addEventListener("hashchange", route);
route();
