// Single keys that act at once, on a screen where a barcode may still be scanned.
import { onTyping } from "./keyboard.js";
import { scanNextSample } from "./sample.js";

const READER_MS = 30; // a barcode reader's keys come closer together than a finger's

// `actions` is by the key's name, with letters in lower case.
export function onShortcuts(signal, actions) {
  let held; // a letter waits to see whether it begins a barcode

  function release() {
    const key = held?.key.toLowerCase();
    clearTimeout(held?.timer);
    held = null;
    if (!signal.aborted && !document.querySelector("dialog")) actions[key]?.();
  }

  onTyping(signal, (key, event) => {
    if (event.repeat || event.altKey) return; // a key that is held down must not judge cells unseen
    if (held && event.timeStamp - held.at < READER_MS) {
      const begun = held.key + key;
      clearTimeout(held.timer);
      held = null;
      return scanNextSample(begun);
    }
    release();
    held = { key, at: event.timeStamp, timer: setTimeout(release, READER_MS) };
  });

  addEventListener("keydown", (event) => {
    const chord = event.ctrlKey || event.metaKey || event.altKey;
    if (event.key.length === 1 || !Object.hasOwn(actions, event.key) || chord || document.querySelector("dialog")) return;
    event.preventDefault();
    release();
    if (!event.repeat || event.key.startsWith("Arrow")) actions[event.key]();
  }, { signal });
}
