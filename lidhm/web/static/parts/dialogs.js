// Questions and messages. Each resolves with the answer, or with undefined when it is dismissed.
import { plain } from "./advice.js";
import { button, h, icon } from "./dom.js";
import { shieldLastTap } from "./taps.js";

// A tap outside dismisses it, unless it is `modal`. A `lasting` one stays when the screen under it changes.
export function dialog(kind, build, { modal = false, lasting = modal } = {}) {
  return new Promise((resolve) => {
    const element = h(`dialog.${kind}`, { onclose: () => close() });
    function close(answer) {
      element.remove();
      shieldLastTap();
      resolve(answer);
    }
    element.append(h("div", build(close)));
    element.classList.toggle("lasting", lasting);
    // On the click, which ends a tap. Any earlier, and the rest of the tap would land on what lay beneath.
    element.addEventListener("click", (event) => event.target === element && !modal && close());
    document.body.append(element);
    element.showModal();
    shieldLastTap();
  });
}

// A question about one screen must not outlive it: the button can bring up another sample at any time.
addEventListener("hashchange", () => {
  for (const open of document.querySelectorAll("dialog:not(.lasting)")) open.close();
});

export function tell(title, message, symbol = "warning") {
  document.querySelector("dialog.message")?.close();
  return dialog("message", (close) => [
    h("h2", icon(symbol), title),
    h("p", { role: "alert" }, plain(message)),
    h("footer", button("OK", () => close(), { kind: "primary" })),
  ], { lasting: true });
}

export function confirm(title, message, action, kind = "danger") {
  return dialog("question", (close) => [
    h("h2", title),
    h("p", message),
    h("footer", button("Cancel", () => close()), button(action, () => close(true), { kind })),
  ]);
}

// Each option is { label, detail, value, current, danger }. One with no value is a remark.
export function choose(title, options, layout = "rows") {
  const row = (option, close) => !("value" in option) ? h("p", h("small", option.label)) : h(
    option.danger ? "button.option.warn" : "button.option",
    { onclick: () => close(option.value) },
    h("span", option.label, option.detail && h("small", option.detail)),
    option.current && icon("check"),
  );
  return dialog(layout === "grid" ? "choice.grid" : "choice", (close) => [
    h("h2", title, button("", () => close(), { kind: "square", symbol: "cross", ariaLabel: "Close", autofocus: true })),
    h("div.options", options.filter(Boolean).map((option) => row(option, close))),
  ]);
}

export async function attempt(action) {
  try {
    return await action();
  } catch (error) {
    if (error.name !== "AbortError") tell(error.name === "OfflineError" ? "No answer" : "That did not work", error.message);
  }
}
