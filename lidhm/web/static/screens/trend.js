// One sample ID's parasitemia over time, with its intervals.
import { button, fill, go, h, iconButton, svg } from "../parts/dom.js";
import { watchRecord } from "../parts/records.js";
import { clock, count, day, moment, nameOf, outcomeOf, outcomePill } from "../parts/words.js";

const TOUCH_RADIUS_PX = 24;

export function trendScreen(page, number) {
  let chosen = Number(number);
  watchRecord(page, number, ["series", "growth"], (record, series, growth) => {
    const plotted = series.filter((each) => outcomeOf(each)?.ci95_pct).sort((a, b) => Date.parse(a.created) - Date.parse(b.created));
    const left = series.length - plotted.length;
    page.title(`${nameOf(record)} over time`, count(series.length, "record") + (left ? `, ${left} with no parasitemia to plot` : ""), `#/records/${number}`);
    if (!plotted.length) return page.show({ className: "empty" }, h("p", "No record of this sample ID has a parasitemia."));
    const [chart, reading] = [h("div.chart"), h("footer.actions")];

    function pick(point = plotted.find((each) => each.number === chosen) ?? plotted.at(-1)) {
      const [index, outcome] = [plotted.indexOf(point), outcomeOf(point)];
      const step = (symbol, name, to) => Object.assign(iconButton(symbol, name, () => pick(to)), { disabled: !to });
      chosen = point.number;
      fill(chart, plot(plotted, point, pick, chart.clientWidth, chart.clientHeight));
      fill(reading,
        step("back", "Earlier", plotted[index - 1]), step("next", "Later", plotted[index + 1]),
        h("div.tally",
          h("p", outcomePill(outcome), h("b", outcome.words.parasitemia), outcome.words.interval),
          h("small", `Record ${point.number} · ${moment(point.created)}`, point.reviewed && " · reviewed")),
        button("Open", () => go(`records/${point.number}`)));
    }

    new ResizeObserver(() => pick()).observe(chart);
    page.show({ className: "trend" },
      h("div.card",
        h("div.legend",
          h("span.grow", `Late-stage parasitemia, 95% interval${record.simulated ? " (simulated)" : ""}`),
          h("span.pill.detected", "Detected"), h("span.pill.not_detected", "Not detected: upper bound")),
        chart,
        h("p.note", h("b", growth.sentence), " ", growth.caption)),
      reading);
    pick();
  });
}

function plot(records, chosen, pick, width, height) {
  const [left, right, top, bottom] = [52, width - 8, 16, height - 42];
  const times = records.map((record) => Date.parse(record.created));
  const [first, last] = [times[0], times.at(-1)];
  const highest = Math.max(...records.map((record) => outcomeOf(record).ci95_pct[1]));
  const power = 10 ** Math.floor(Math.log10(highest / 5));
  const step = [1, 2, 5, 10].find((factor) => factor * power * 5 >= highest) * power;
  const steps = Math.ceil(highest / step);
  const x = (time) => left + 36 + (last > first ? (time - first) / (last - first) : 0.5) * (right - left - 72);
  const y = (percent) => bottom - (percent / (steps * step)) * (bottom - top);
  const points = records.map((record, index) => {
    const outcome = outcomeOf(record);
    return { record, outcome, at: x(times[index]), up: y(outcome.status === "detected" ? outcome.parasitemia_pct : outcome.ci95_pct[1]) };
  });
  const dated = points.reduce((kept, point) => (point.at - kept.at(-1).at > 70 ? [...kept, point] : kept), [points[0]]);

  const drawing = svg("svg", { width, height, role: "img", "aria-label": "Parasitemia over time" },
    Array.from({ length: steps + 1 }, (_, index) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(index * step), y2: y(index * step) }),
      svg("text", { x: left - 8, y: y(index * step) + 4, "text-anchor": "end" }, `${Number((index * step).toPrecision(3))}%`),
    ]),
    dated.map(({ record, at }) => [
      svg("text", { x: at, y: bottom + 22, "text-anchor": "middle" }, day(record.created)),
      svg("text", { x: at, y: bottom + 38, "text-anchor": "middle" }, clock(record.created)),
    ]),
    svg("polyline", { points: points.map(({ at, up }) => `${at},${up}`).join(" ") }),
    points.map(({ record, outcome, at, up }) => svg("g", { class: `point ${outcome.status}${record === chosen ? " chosen" : ""}` },
      svg("circle", { class: "reach", cx: at, cy: up, r: TOUCH_RADIUS_PX }),
      svg("path", { d: `M${at - 5} ${y(outcome.ci95_pct[0])}h10m-5 0V${y(outcome.ci95_pct[1])}m-5 0h10` }),
      svg("circle", { class: "mark", cx: at, cy: up, r: 8 }),
    )));
  // A touch anywhere takes the nearest point, so that a finger cannot miss.
  drawing.onclick = (event) => {
    const box = drawing.getBoundingClientRect();
    const apart = ({ at, up }) => Math.hypot(box.left + at - event.clientX, box.top + up - event.clientY);
    pick(points.reduce((best, point) => (apart(point) < apart(best) ? point : best)).record);
  };
  return drawing;
}
