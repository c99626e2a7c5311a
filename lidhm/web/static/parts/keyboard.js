// Text from the on-screen keys, a real keyboard, a barcode reader or the recent entries.
import { dialog } from "./dialogs.js";
import { button, h } from "./dom.js";

const ROWS = ["1234567890-", "QWERTYUIOP/", "ASDFGHJKL._", "ZXCVBNM"];

export function askText(title, value, recent = [], { typing = false } = {}) {
  const input = h("input", { value, maxLength: 64, ariaLabel: title, autofocus: true, inputMode: "none", spellcheck: false });
  const answer = dialog("entry", (close) => [
    h("form", { onsubmit: (event) => (event.preventDefault(), close(input.value.trim())) },
      h("h2", title), input, button("Cancel", () => close()), h("button.primary", "Done")),
    recent.length > 0 && h("div.recent", recent.map((text) => button(text, () => close(text)))),
    keys(input),
  ]);
  // The old text is selected, so that a scanned barcode replaces it and is never added to it.
  input.setSelectionRange(typing ? value.length : 0, value.length);
  return answer;
}

function keys(input) {
  const type = (text, back = 0) => {
    const { selectionStart: start, selectionEnd: end } = input;
    if (input.value.length - (end - start) + text.length > input.maxLength) return;
    input.setRangeText(text, start === end ? Math.max(0, start - back) : start, end, "end");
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
  return h("div.keys", { onpointerdown: (event) => event.preventDefault() }, rows);
}

// A barcode reader is a keyboard that types quickly and ends with Enter.
export function onTyping(signal, begin) {
  addEventListener("keydown", (event) => {
    if (!/^\S$/u.test(event.key) || event.ctrlKey || event.metaKey || document.querySelector("dialog")) return;
    event.preventDefault();
    begin(event.key);
  }, { signal });
}
