// One sample ID's parasitemia over time, with its intervals.
import { get } from "../parts/api.js";
import { fill, h, svg } from "../parts/dom.js";
import { clock, count, day, moment, nameOf, outcomeOf } from "../parts/words.js";

export async function trendScreen(page, number) {
  const series = await get(`records/${number}/series`, page.signal);
  const plotted = series.filter((record) => outcomeOf(record)?.ci95_pct);
  const left = series.length - plotted.length;
  page.title(`${nameOf(series[0])} over time`, count(series.length, "record") + (left ? `, ${left} with no parasitemia to plot` : ""), `#/records/${number}`);
  if (!plotted.length) return page.show({ className: "empty" }, h("p", "No record of this sample ID has a parasitemia."));
  const chart = h("div.chart");
  new ResizeObserver(() => fill(chart, plot(plotted, chart.clientWidth, chart.clientHeight))).observe(chart);
  page.show({ className: "card trend" },
    h("div.legend",
      h("span.grow", `Late-stage parasitemia, 95% interval${series[0].simulated ? " (simulated)" : ""}`),
      h("span.pill.detected", "Detected"), h("span.pill.not_detected", "Not detected")),
    chart);
}

function plot(records, width, height) {
  const [left, right, top, bottom] = [52, width - 8, 14, height - 42];
  const times = records.map((record) => Date.parse(record.created));
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const highest = Math.max(...records.map((record) => outcomeOf(record).ci95_pct[1]));
  const power = 10 ** Math.floor(Math.log10(highest / 5));
  const step = [1, 2, 5, 10].find((factor) => factor * power * 5 >= highest) * power;
  const steps = Math.ceil(highest / step);
  const x = (time) => left + 36 + (last > first ? (time - first) / (last - first) : 0.5) * (right - left - 72);
  const y = (percent) => bottom - (percent / (steps * step)) * (bottom - top);
  const points = records.map((record, index) => ({ record, outcome: outcomeOf(record), at: x(times[index]) })).sort((a, b) => a.at - b.at);
  const dated = points.reduce((kept, point) => (point.at - kept.at(-1).at > 70 ? [...kept, point] : kept), [points[0]]);

  return svg("svg", { width, height, role: "img", "aria-label": "Parasitemia over time" },
    Array.from({ length: steps + 1 }, (_, index) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(index * step), y2: y(index * step) }),
      svg("text", { x: left - 8, y: y(index * step) + 4, "text-anchor": "end" }, `${Number((index * step).toPrecision(3))}%`),
    ]),
    dated.map(({ record, at }) => [
      svg("text", { x: at, y: bottom + 22, "text-anchor": "middle" }, day(record.created)),
      svg("text", { x: at, y: bottom + 38, "text-anchor": "middle" }, clock(record.created)),
    ]),
    svg("polyline", { points: points.map(({ outcome, at }) => `${at},${y(outcome.parasitemia_pct)}`).join(" ") }),
    points.map(({ record, outcome, at }) => svg("a", { href: `#/records/${record.number}`, class: outcome.status },
      svg("title", {}, `${moment(record.created)}: ${outcome.words.parasitemia} (${outcome.words.interval})`),
      svg("path", { d: `M${at - 5} ${y(outcome.ci95_pct[0])}h10m-5 0V${y(outcome.ci95_pct[1])}m-5 0h10` }),
      svg("circle", { cx: at, cy: y(outcome.parasitemia_pct), r: 6 }),
    )));
}
