// Elements are built from nodes and text, never from markup, so typed text stays text.

export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, ...children);
}

const ICONS = {
  back: "M14.5 5.5 8 12l6.5 6.5",
  calibrate: "M12 3.5c3.5 4.2 6 7.3 6 10.7a6 6 0 0 1-12 0c0-3.4 2.5-6.5 6-10.7ZM9.5 14.5l1.8 1.8 3.2-3.6",
  capture: "M4 8.5V6a2 2 0 0 1 2-2h2.5M15.5 4H18a2 2 0 0 1 2 2v2.5M20 15.5V18a2 2 0 0 1-2 2h-2.5M8.5 20H6a2 2 0 0 1-2-2v-2.5M12 8.5a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7Z",
  cells: "M7.5 4.5a3 3 0 1 0 0 6 3 3 0 0 0 0-6ZM16.5 4.5a3 3 0 1 0 0 6 3 3 0 0 0 0-6ZM7.5 13.5a3 3 0 1 0 0 6 3 3 0 0 0 0-6ZM14 17l2 2 3.5-4.5",
  check: "m5 12.5 4.5 4.5L19 7.5",
  cross: "M6.5 6.5l11 11m0-11-11 11",
  device: "M7 7h10v10H7ZM10 3.5V7m4-3.5V7m-4 10v3.5m4-3.5v3.5M3.5 10H7m-3.5 4H7m10-4h3.5M17 14h3.5",
  download: "M12 4v11m-4.5-4.5L12 15l4.5-4.5M5 19.5h14",
  erase: "M9 6h11v12H9l-5.5-6ZM12 9.5l5 5m0-5-5 5",
  fit: "M4.5 9V4.5H9M15 4.5h4.5V9M19.5 15v4.5H15M9 19.5H4.5V15",
  history: "M12 4a8 8 0 1 0 0 16 8 8 0 0 0 0-16Zm0 3.5V12l3 2",
  keyboard: "M3 6.5h18v11H3ZM7 10h.01M10.3 10h.01M13.7 10h.01M17 10h.01M8 14h8",
  minus: "M6 12h12",
  more: "M5.5 11.5v1M12 11.5v1M18.5 11.5v1",
  next: "M9.5 5.5 16 12l-6.5 6.5",
  plus: "M6 12h12M12 6v12",
  power: "M12 3.5V12M7.3 6.5a7.5 7.5 0 1 0 9.4 0",
  report: "M6 3.5h8l4 4v13H6ZM9 12h6m-6 4h6",
  shift: "m12 4.5 7.5 8H15.5v6h-7v-6H4.5Z",
  trend: "M4 4.5v15h16M7.5 9l4 4.5 3-2 4.5 4",
  undo: "M8.5 5.5 4.5 9.5l4 4M4.5 9.5H15a4.75 4.75 0 0 1 0 9.5h-4",
  upload: "M12 15.5v-11M7.5 9 12 4.5 16.5 9M5 19.5h14",
  warning: "M12 4 3 19.5h18ZM12 10v4.5m0 2.5v.01",
};

export function icon(name) {
  return svg("svg", { viewBox: "0 0 24 24", class: `icon ${name}-icon`, "aria-hidden": true }, svg("path", { d: ICONS[name] }));
}

export function button(label, onclick, { kind, symbol, ...properties } = {}) {
  return h(kind ? `button.${kind}` : "button", { type: "button", onclick, ...properties }, symbol && icon(symbol), label);
}

export function iconButton(symbol, ariaLabel, onclick) {
  return button("", onclick, { kind: "square", symbol, ariaLabel });
}

// Showing the screen that is already open draws it afresh.
export function go(path) {
  if (location.hash === `#/${path}`) dispatchEvent(new Event("hashchange"));
  else location.hash = `#/${path}`;
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
