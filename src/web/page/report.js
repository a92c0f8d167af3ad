// The page of `--report`: one run, or the two sides of a comparison.
import { h, render } from "./dom.js";
import { amounts, counted, duration, hoursText, kindName, kindsIn, number, percent, setKinds } from "./format.js";
import { plot, sharePlot } from "./plot.js";
import { experienceTable, remarkCards, sideBySide } from "./report_tables.js";
import { themeButton } from "./theme.js";
import { brand, card, choices, faint, nothing, searchBox, tile } from "./widgets.js";

const PLOTS_AT_FIRST = 12;
const KIND_COLORS = ["--accent", "--good", "--over", "--other", "--bad", "--faint"];

/** @type {ReportData} */
const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
setKinds(data.kinds);
const sides = [{ run: data.base, name: data.base_file ?? "", color: "--accent" }];
if (data.other) sides.push({ run: data.other, name: data.other_file ?? "", color: "--other" });
const runs = sides.map((side) => side.run);
const kinds = kindsIn(...runs.map((run) => run.timeline.capacity));

/** @param {string} kind */
const busyness = (kind) => data.base.summary.utilization_by_kind[kind] ?? 0;

/**
 * The paths of the queues that ever wanted any of it.
 * @param {Run} run
 * @param {string} kind
 */
const wanting = (run, kind) =>
  run.timeline.queues.filter((queue) => queue.demand[kind]?.values.some(Boolean)).map((queue) => queue.path);

const chosen = {
  kind: kinds.toSorted(
    (a, b) => wanting(data.base, b).length - wanting(data.base, a).length || busyness(b) - busyness(a),
  )[0],
  search: "",
  plots: PLOTS_AT_FIRST,
  allUsers: false,
  allQueues: false,
};

/** @param {Partial<typeof chosen>} changes */
function choose(changes) {
  Object.assign(chosen, changes);
  draw();
}

/**
 * @param {SeriesByKind | undefined} series
 * @param {string} kind
 * @param {number[]} times
 */
const valuesOf = (series, kind, times) =>
  times.map((_, at) => {
    const values = series?.[kind]?.values ?? [];
    return values[Math.min(at, values.length - 1)] ?? 0;
  });

/**
 * The edges of the steps, the run's end included.
 * @param {Run} run
 */
function timesOf({ timeline, summary }) {
  const steps = Object.values(timeline.capacity)[0]?.values.length ?? 0;
  return Array.from({ length: steps + 1 }, (_, at) => Math.min(at * timeline.step, summary.duration || Infinity));
}

const longestRun = Math.max(...runs.map((run) => timesOf(run).at(-1) ?? 0));

/** @param {(typeof sides)[number]} side */
const sideName = ({ name, color }) => name && h("span.side", { style: { "--side": `var(${color})` } }, name);

function summaryTiles() {
  /** @type {(label: string, text: (summary: Run["summary"]) => string, detail: (summary: Run["summary"]) => string) => Tag} */
  const figure = (label, text, detail) =>
    sides.length === 1
      ? tile(label, text(data.base.summary), detail(data.base.summary))
      : tile(
          label,
          sideBySide(runs.map((run) => text(run.summary))),
          sides.map((side) => h("div", null, sideName(side), ` ${detail(side.run.summary)}`)),
        );
  return h(
    "div.tiles",
    null,
    figure(
      "Apps",
      (all) => number(all.apps),
      (all) =>
        `${all.rejected > 0 ? `${number(all.rejected)} rejected, ` : ""}${number(all.never_started)} never started`,
    ),
    figure(
      "Utilization",
      (all) => percent(all.utilization),
      (all) => `over ${duration(all.duration)}`,
    ),
    figure(
      "Mean wait",
      (all) => duration(all.mean_wait),
      (all) => `longest ${duration(all.max_wait)}`,
    ),
    figure(
      "Bounded slowdown",
      (all) => number(all.bounded_slowdown),
      () => "1 is no wait at all",
    ),
    figure(
      "Preempted",
      (all) => number(all.preempted),
      (all) => [`of ${counted(all.granted, "grant")}`, hoursText(all.preempted_hours)].filter(Boolean).join(", after "),
    ),
  );
}

/** @param {(typeof sides)[number]} side */
function utilizationPlot(side) {
  const xs = timesOf(side.run);
  const { capacity, queues } = side.run.timeline;
  return h(
    "figure",
    null,
    h("figcaption", null, sideName(side)),
    plot({
      title: `Utilization ${side.name}`,
      xs,
      axis: "elapsed",
      end: longestRun,
      top: 1,
      height: 200,
      text: percent,
      lines: kinds.map((kind, at) => {
        const all = valuesOf(capacity, kind, xs);
        return {
          label: kindName(kind),
          color: kinds.length === 1 ? side.color : KIND_COLORS[at % KIND_COLORS.length],
          look: kinds.length === 1 ? "area" : "line",
          values: valuesOf(queues[0]?.usage, kind, xs).map((used, step) => (all[step] > 0 ? used / all[step] : 0)),
        };
      }),
    }),
  );
}

/** Both sides have the same bands, except that each ends at its own longest wait. */
function waitsPlot() {
  const bounds = Array.from({ length: Math.max(...runs.map((run) => run.waits.length)) }, (_, at) =>
    Math.max(...runs.map((run) => run.waits[at]?.up_to ?? 0)),
  );
  return plot({
    title: "Apps by their wait",
    xs: bounds.map((_, at) => at),
    axis: bounds.map((bound, at) =>
      at === 0 ? "none" : at === bounds.length - 1 ? `> ${duration(bounds[at - 1])}` : `≤ ${duration(bound)}`,
    ),
    height: 200,
    text: number,
    lines: sides.map(({ run, name, color }) => ({
      label: name || "Apps",
      color,
      look: "bars",
      values: bounds.map((_, at) => run.waits[at]?.apps ?? 0),
    })),
  });
}

/**
 * Of the chosen kind, by path.
 * @param {Run} run
 */
const meansIn = (run) => new Map(run.by_queue.map(({ name, usage }) => [name, usage[chosen.kind] ?? 0]));

/** @param {string} path */
function queuePlots(path) {
  const { kind } = chosen;
  const found = sides.map(({ run }) => {
    const queue = run.timeline.queues.find((each) => each.path === path);
    const xs = timesOf(run);
    return (
      queue && {
        xs,
        usage: valuesOf(queue.usage, kind, xs),
        fair_share: valuesOf(queue.fair_share, kind, xs),
        demand: valuesOf(queue.demand, kind, xs),
      }
    );
  });
  const top = Math.max(...found.flatMap((figures) => (figures ? [...figures.usage, ...figures.fair_share] : 0)));
  return sides.map((side, at) => {
    const figures = found[at];
    if (!figures) return null;
    const mean = meansIn(side.run).get(path);
    return h(
      "figure",
      { key: `${at} ${path}` },
      h(
        "figcaption",
        null,
        h("h3", null, path),
        sideName(side),
        faint(mean ? `mean ${amounts({ [kind]: mean })}` : ""),
      ),
      sharePlot(
        kind,
        figures,
        {
          title: `${kindName(kind)} of ${path} ${side.name}`,
          xs: figures.xs,
          axis: "elapsed",
          end: longestRun,
          top,
          height: 150,
        },
        side.color,
      ),
    );
  });
}

function queuesCard() {
  const bySide = runs.map((run) => new Set(wanting(run, chosen.kind)));
  const all = [...new Set(bySide.flatMap((paths) => [...paths]))];
  // The root's plot would repeat the utilization.
  const paths = all.filter(
    (path) => (path !== "root" || all.length === 1) && path.toLowerCase().includes(chosen.search.trim().toLowerCase()),
  );
  const means = new Map(runs.flatMap((run) => [...meansIn(run)]));
  if (all.length > PLOTS_AT_FIRST) paths.sort((a, b) => (means.get(b) ?? 0) - (means.get(a) ?? 0));
  const shown = paths.slice(0, chosen.plots);
  const paired = shown.filter((path) => bySide.length === 2 && bySide.every((side) => side.has(path)));
  return card(
    "Usage and fair share",
    [
      kinds.length > 1 &&
        choices(
          "Resource",
          kinds.map((kind) => [kind, kindName(kind)]),
          chosen.kind,
          (kind) => choose({ kind }),
        ),
      all.length > PLOTS_AT_FIRST && searchBox("Search queues", chosen.search, (search) => choose({ search })),
    ],
    shown.length === 0 && nothing("No queue to show."),
    h("div.figures.pairs", null, paired.map(queuePlots)),
    h("div.figures", null, shown.filter((path) => !paired.includes(path)).map(queuePlots)),
    paths.length > shown.length &&
      h(
        "div.pager",
        null,
        faint(`The ${shown.length} that used the most, of ${number(paths.length)}`),
        h("button", { onclick: () => choose({ plots: chosen.plots + 4 * PLOTS_AT_FIRST }) }, "More"),
      ),
  );
}

function draw() {
  const utilization = card(
    "Utilization",
    null,
    kinds.length > 0 ? h("div.figures", null, sides.map(utilizationPlot)) : nothing("The cluster had no nodes."),
  );
  const waits = card("The spread of waits", "apps, from submission to first grant", waitsPlot());
  /** @type {(list: Experience[]) => Contrast[]} */
  const alone = (list) => list.map((base) => ({ name: base.name, base, verdict: "", because: "" }));
  render(/** @type {HTMLElement} */ (document.getElementById("root")), [
    h(
      "header.top",
      null,
      h("span.brand", null, brand()),
      h("span.faint.grow", null, `report · ${data.version}`),
      themeButton(),
    ),
    h(
      "main",
      null,
      h(
        "div.heading",
        null,
        h("h1", null, data.title),
        data.other && h("p", null, sideName(sides[0]), " → ", sideName(sides[1])),
      ),
      data.headline && h("section.card", { role: "alert" }, h("p.nothing", null, h("strong", null, data.headline))),
      summaryTiles(),
      data.other ? [utilization, waits] : h("div.columns", null, utilization, waits),
      queuesCard(),
      experienceTable("Queue", data.queues ?? alone(data.base.by_queue), sides.length, chosen.allQueues, () =>
        choose({ allQueues: true }),
      ),
      experienceTable("User", data.users ?? alone(data.base.by_user), sides.length, chosen.allUsers, () =>
        choose({ allUsers: true }),
      ),
      remarkCards(sides),
    ),
  ]);
}

document.title = `${data.title} · fairshare report`;
draw();
