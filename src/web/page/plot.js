// Plots, by uPlot, in the page's colours.
import { h } from "./dom.js";
import { amount, duration, moment, number, unitFor } from "./format.js";

/**
 * @typedef {object} Line
 * @property {string} label
 * @property {string} color The name of a CSS variable.
 * @property {number[]} values
 * @property {"area" | "dashed" | "dotted" | "line" | "bars"} look
 * @property {boolean} [hidden] Until its legend is clicked.
 *
 * @typedef {object} PlotSpec
 * @property {string} title
 * @property {number[]} xs
 * @property {"clock" | "elapsed" | string[]} axis What `xs` are: times, seconds, or positions among these names.
 * @property {Line[]} lines
 * @property {(value: number) => string} text
 * @property {number} [unit] Ticks fall on round multiples of it.
 * @property {number} [top] The y axis reaches at least this.
 * @property {number} [end] And the x axis this, so that two runs can be compared.
 * @property {number} [height]
 */

const FONT = "11px Inter, system-ui, sans-serif";
const ROUND_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200].concat(
  [1, 2, 5, 10, 20, 30, 60, 90, 180, 365, 730, 3650].map((days) => 86400 * days),
);
const ROUND_NUMBERS = [-3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9].flatMap((power) =>
  [1, 2, 5].map((n) => n * 10 ** power),
);
/** @type {Record<string, number[] | undefined>} */
const DASHES = { dashed: [6, 4], dotted: [2, 3] };

/** @type {Map<HTMLElement, {chart: import("uplot"), spec: PlotSpec}>} */
const plots = new Map();

/**
 * A canvas knows no CSS variables.
 * @param {string} variable
 * @param {number} [opacity]
 */
function resolveColor(variable, opacity = 1) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(${variable})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color.replace(")", `, ${opacity})`);
}

/**
 * @param {PlotSpec} spec
 * @param {number} at
 * @returns {import("uplot").Series}
 */
function seriesOf(spec, at) {
  const { label, color, look, hidden } = spec.lines[at];
  const width = 0.76 / spec.lines.length;
  const bars = uPlot.paths.bars?.({
    disp: {
      x0: { unit: 1, values: () => spec.xs.map((x) => x - 0.38 + at * width) },
      size: { unit: 1, values: () => spec.xs.map(() => 0.92 * width) },
    },
  });
  return {
    label,
    show: !hidden,
    stroke: resolveColor(color),
    fill: look === "area" || look === "bars" ? resolveColor(color, look === "area" ? 0.16 : 0.85) : undefined,
    width: look === "bars" ? 0 : look === "dashed" ? 1 : 1.5,
    dash: DASHES[look]?.map((length) => length * devicePixelRatio),
    points: { show: spec.xs.length === 1 && look !== "bars" },
    ...(look === "bars" && { paths: bars }),
  };
}

/**
 * @param {HTMLElement} element
 * @param {() => PlotSpec} latest
 * @returns {import("uplot").Options}
 */
function optionsFor(element, latest) {
  const spec = latest();
  const { axis } = spec;
  const names = Array.isArray(axis) ? axis : undefined;
  /** @param {number} x */
  const xText = (x) => names?.[x] ?? (axis === "clock" ? moment(x) : duration(x));
  const style = {
    font: FONT,
    stroke: resolveColor("--faint"),
    grid: { stroke: resolveColor("--line"), width: 1 },
    ticks: { show: false },
  };
  /** @type {import("uplot").Axis} */
  const xAxis = { ...style, size: 26, space: 80, grid: { show: false } };
  if (names) Object.assign(xAxis, { splits: () => spec.xs, values: names });
  else if (axis === "elapsed")
    Object.assign(xAxis, {
      incrs: ROUND_SECONDS,
      values: (/** @type {unknown} */ _, /** @type {number[]} */ ticks) => ticks.map(duration),
    });
  else
    xAxis.values = (_, ticks, _axis, _space, step) => ticks.map((tick) => moment(tick).slice(11, step < 60 ? 19 : 16));
  return {
    width: element.clientWidth,
    height: spec.height ?? 180,
    padding: [10, 24, 0, 0],
    cursor: { y: false, drag: { x: axis === "elapsed", y: false }, points: { show: !names } },
    legend: { markers: { dash: (_, at) => (DASHES[spec.lines[at - 1].look] ? spec.lines[at - 1].look : "solid") } },
    scales: {
      x: {
        time: axis === "clock",
        range: (_, least, most) =>
          names
            ? [-0.5, names.length - 0.5]
            : [least, most < (spec.xs.at(-1) ?? 0) ? most : Math.max(most, spec.end ?? 0)],
      },
      y: { range: (_, _least, most) => [0, 1.06 * Math.max(most ?? 0, latest().top ?? 0) || 1] },
    },
    axes: [
      xAxis,
      {
        ...style,
        size: 62,
        space: 28,
        incrs: () => ROUND_NUMBERS.filter((step) => !names || step >= 1).map((step) => step * (latest().unit ?? 1)),
        values: (_, ticks) => ticks.map(latest().text),
      },
    ],
    series: [
      { label: " ", value: (_, x) => (x === null ? "" : xText(x)) },
      ...spec.lines.map((_, at) => ({
        ...seriesOf(spec, at),
        value: (/** @type {unknown} */ _chart, /** @type {number | null} */ y) => (y === null ? "" : latest().text(y)),
      })),
    ],
  };
}

const resizing = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const element = /** @type {HTMLElement} */ (target);
    const chart = plots.get(element)?.chart;
    if (element.isConnected) {
      chart?.setSize({ width: element.clientWidth, height: chart.height });
    } else {
      chart?.destroy();
      plots.delete(element);
      resizing.unobserve(element);
    }
  }
});

/**
 * @param {HTMLElement} element
 * @param {PlotSpec} spec
 */
function draw(element, spec) {
  /** @type {import("uplot").AlignedData} */
  const data = [spec.xs, ...spec.lines.map((line) => line.values)];
  const known = plots.get(element);
  if (known) {
    // Demand may come to dwarf the rest while the page is open. A click on the legend holds until then.
    spec.lines.forEach(({ hidden }, at) => {
      if (hidden !== known.spec.lines[at].hidden) known.chart.setSeries(at + 1, { show: !hidden });
    });
    known.spec = spec;
    known.chart.setData(data);
    return;
  }
  const options = optionsFor(element, () => plots.get(element)?.spec ?? spec);
  plots.set(element, { chart: new uPlot(options, data, element), spec });
  resizing.observe(element);
}

addEventListener("themechange", () => {
  for (const [element, { chart, spec }] of [...plots]) {
    chart.destroy();
    plots.delete(element);
    draw(element, spec);
  }
});

/** @param {PlotSpec} spec */
export const plot = (spec) =>
  h("div.plot", {
    key: spec.title,
    role: "img",
    "aria-label": spec.title,
    draw: (/** @type {HTMLElement} */ element) => draw(element, spec),
  });

/**
 * A queue's usage against its fair share. Demand may be far above both, so it can start hidden.
 * @param {string} kind
 * @param {Figures} figures
 * @param {Pick<PlotSpec, "title" | "xs" | "axis" | "top" | "end" | "height">} frame
 * @param {string} [color]
 */
export function sharePlot(kind, figures, frame, color = "--accent") {
  const most = Math.max(frame.top ?? 0, ...figures.usage, ...figures.fair_share);
  return plot({
    ...frame,
    unit: unitFor(kind, most).size,
    text: (value) => (value === 0 ? number(0) : amount(kind, value)),
    lines: [
      { label: "Usage", color, look: "area", values: figures.usage },
      { label: "Fair share", color: "--text", look: "dashed", values: figures.fair_share },
      {
        label: "Demand",
        color: "--over",
        look: "dotted",
        values: figures.demand,
        hidden: most > 0 && Math.max(...figures.demand) > (frame.top ? 1.05 : 3) * most,
      },
    ],
  });
}

/**
 * What a queue has had against what it was due, both added up from the start of the plot.
 * @param {string} kind
 * @param {Totals} totals
 * @param {Pick<PlotSpec, "title" | "xs" | "axis" | "height">} frame
 */
export function duePlot(kind, totals, frame) {
  const [delivered, due] = [totals.delivered, totals.due].map((hours) => {
    let sum = 0;
    // The totals start again when another core takes over, and read 0 while the queue is away.
    return hours.map((total, at) => (sum += hours[at - 1] > 0 ? Math.max(0, total - hours[at - 1]) : 0));
  });
  return plot({
    ...frame,
    unit: unitFor(kind, Math.max(...delivered, ...due)).size,
    text: (value) => (value === 0 ? number(0) : `${amount(kind, value)}-h`),
    lines: [
      { label: "Delivered", color: "--accent", look: "area", values: delivered },
      { label: "Due", color: "--text", look: "dashed", values: due },
    ],
  });
}
