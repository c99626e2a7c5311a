// Questions and messages. Each resolves with the answer, or with undefined when it is dismissed.
import { button, h, icon } from "./dom.js";

export function dialog(kind, build) {
  return new Promise((resolve) => {
    const element = h(`dialog.${kind}`, { onclose: () => close() });
    function close(answer) {
      element.remove();
      resolve(answer);
    }
    element.append(h("div", build(close)));
    element.onpointerdown = (event) => event.target === element && close();
    document.body.append(element);
    element.showModal();
  });
}

// A question about one screen must not outlive it: the button can bring up another sample at any time.
addEventListener("hashchange", () => {
  for (const open of document.querySelectorAll("dialog:is(.choice, .question, .entry)")) open.close();
});

export function tell(title, message, symbol = "warning") {
  document.querySelector("dialog.message")?.close();
  return dialog("message", (close) => [
    h("h2", icon(symbol), title),
    h("p", { role: "alert" }, message),
    h("footer", button("OK", () => close(), { kind: "primary" })),
  ]);
}

export function confirm(title, message, action, kind = "danger") {
  return dialog("question", (close) => [
    h("h2", title),
    h("p", message),
    h("footer", button("Cancel", () => close()), button(action, () => close(true), { kind })),
  ]);
}

// Each option is { label, detail, value, current, danger }.
export function choose(title, options) {
  const row = (option, close) => h(
    option.danger ? "button.option.warn" : "button.option",
    { onclick: () => close(option.value) },
    h("span", option.label, option.detail && h("small", option.detail)),
    option.current && icon("check"),
  );
  return dialog("choice", (close) => [
    h("h2", title, button("", () => close(), { kind: "square", symbol: "cross", ariaLabel: "Close", autofocus: true })),
    h("div.options", options.filter(Boolean).map((option) => row(option, close))),
  ]);
}

export async function attempt(action) {
  try {
    return await action();
  } catch (error) {
    if (error.name !== "AbortError") tell("That did not work", error.message);
  }
}
