// Text from the on-screen keys, a real keyboard, a barcode reader or the recent entries.
import { dialog } from "./dialogs.js";
import { button, h } from "./dom.js";

const ROWS = ["1234567890-", "QWERTYUIOP/", "ASDFGHJKL._", "ZXCVBNM"];

const tidy = (text) => text.trim().replace(/\s+/g, " "); // as the service stores it

// `onInput` is told each change, so that the text counts even if the physical button ends the typing.
// Only Cancel and Escape take it back. With `typing`, the value is the first key of a new text.
export function askText(title, value, recent = [], { typing = false, onInput, lasting = false } = {}) {
  const input = h("input", { value, maxLength: 64, ariaLabel: title, autofocus: true, inputMode: "none", spellcheck: false });
  input.oninput = () => onInput?.(tidy(input.value));
  let cancelled = false;
  const answer = dialog("entry", (close) => [
    h("form", { onsubmit: (event) => (event.preventDefault(), close(tidy(input.value))) },
      h("h2", title), input, button("Cancel", () => ((cancelled = true), close())), h("button.primary", "Done")),
    recent.length > 0 && h("div.recent", recent.map((text) => button(text, () => close(text)))),
    keys(input),
  ], { modal: true, lasting });
  const element = input.closest("dialog");
  element.oncancel = () => (cancelled = true);
  // A finger that misses a key must not take the caret away from a barcode that follows.
  element.onpointerdown = element.onmousedown = (event) => event.target === input || event.preventDefault();
  // The old text is selected, so that a scanned barcode replaces it and is never added to it.
  input.setSelectionRange(typing ? value.length : 0, value.length);
  if (typing) input.oninput();
  return answer.then((text) => {
    if (cancelled) onInput?.(typing ? "" : value);
    return text ?? (onInput && !cancelled ? tidy(input.value) : undefined);
  });
}

function keys(input) {
  const type = (text, back = 0) => {
    const { selectionStart: start, selectionEnd: end } = input;
    if (input.value.length - (end - start) + text.length > input.maxLength) return;
    input.setRangeText(text, start === end ? Math.max(0, start - back) : start, end, "end");
    input.oninput();
  };
  const rows = ROWS.map((row) => [...row].map((key) => button(key, (event) => type(event.target.textContent))));
  const letters = rows.flat();
  let upper = true;
  const shift = () => {
    upper = !upper;
    for (const key of letters) key.textContent = key.textContent[upper ? "toUpperCase" : "toLowerCase"]();
  };
  rows[3].unshift(button("", shift, { symbol: "shift", ariaLabel: "Capitals or small letters" }));
  rows[3].push(
    button("Space", () => type(" "), { kind: "space" }),
    button("", () => type("", 1), { symbol: "erase", ariaLabel: "Erase" }),
  );
  return h("div.keys", rows);
}

const listeners = [];

// A barcode reader is a keyboard that types quickly and ends with Enter. The latest listener gets its first key.
export function onTyping(signal, begin) {
  if (signal.aborted) return;
  listeners.push(begin);
  signal.addEventListener("abort", () => listeners.splice(listeners.indexOf(begin), 1));
}

// Over any other dialog too, whose button the Enter would otherwise press.
addEventListener("keydown", (event) => {
  const entering = event.target.matches("input, textarea") || document.querySelector("dialog.entry");
  if (!/^\S$/u.test(event.key) || event.ctrlKey || event.metaKey || entering) return;
  event.preventDefault();
  listeners.at(-1)?.(event.key, event);
});
