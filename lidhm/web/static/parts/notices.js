// Warnings, which must never lie below the fold.
import { plain, sentences } from "./advice.js";
import { dialog } from "./dialogs.js";
import { button, fill, h, icon } from "./dom.js";

export { plain };

const reason = (text) => h("p.reason", icon("warning"), h("span", text));

// It is fitted as it joins the page, so that a redrawn screen never shows its warnings cut off.
customElements.define("warning-list", class extends HTMLElement {
  connectedCallback() {
    this.fit();
  }
});

// All in full if there is room. If not, their first sentences, then a line each, and a button for the rest.
export function warnings(texts) {
  const all = [...new Set(texts.filter(Boolean).map(plain))];
  const block = h("warning-list.warnings", { role: "status", hidden: !all.length, fit });
  const readAll = button(all.length > 1 ? `Read all ${all.length}` : "Read more", () => dialog("message.list", (close) => [
    h("h2", icon("warning"), all.length > 1 ? `${all.length} warnings` : "Warning"),
    h("div.options", all.map((text) => h("p", text))),
    h("footer", button("OK", () => close(), { kind: "primary" })),
  ]), { kind: "quiet" });

  function fit() {
    const overflows = () => block.scrollHeight > block.clientHeight + 1;
    block.classList.remove("terse");
    fill(block, all.map(reason));
    if (overflows()) fill(block, all.map((text) => reason(sentences(text)[0])), readAll);
    if (overflows()) block.classList.add("terse");
    while (overflows() && block.children.length > 2) readAll.previousSibling.remove();
  }

  // Each fitting starts from the full text and ends at the same size, so it does not set itself off again.
  new ResizeObserver(() => requestAnimationFrame(fit)).observe(block);
  return block;
}
