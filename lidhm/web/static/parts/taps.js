// When a tap changes what is under the finger, a second tap on that spot must not reach what is there now.
import { KIOSK } from "./state.js";

const DOUBLE_TAP_MS = 500;
const root = document.documentElement;
let [tapped, place, timer] = [-Infinity];

// The kiosk has no way back from a browser's menu or from a zoomed page.
if (KIOSK) {
  addEventListener("contextmenu", (event) => event.preventDefault());
  root.classList.add("kiosk");
}

addEventListener("pointerup", (event) => {
  if (shielded(event)) return;
  [tapped, place] = [performance.now(), `${event.clientX}px ${event.clientY}px`];
}, true);

// base.css draws the shield as part of the body and of each dialog, so it is they that get the tap.
const shielded = (event) => root.classList.contains("shielded") && event.target.matches("body, dialog");
addEventListener("click", (event) => shielded(event) && event.stopPropagation(), true);

export function shieldLastTap() {
  const left = tapped + DOUBLE_TAP_MS - performance.now();
  if (left <= 0) return;
  root.style.setProperty("--tap", place);
  root.classList.add("shielded");
  clearTimeout(timer);
  timer = setTimeout(() => root.classList.remove("shielded"), left);
}
