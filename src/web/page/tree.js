// The queue tree, with a bar for each resource.
import { h } from "./dom.js";
import { amount, amountOf, counted, hoursText, kindName, kindsIn, number, percent } from "./format.js";
import { currentRoute, link, refine, urlOf } from "./route.js";
import { cssPercent, faint, pill } from "./widgets.js";

/** Siblings that would all be slivers on their parent's scale get a scale of their own. */
const SLIVER = 1 / 30;

/** @param {QueueRow} queue */
export function standingPill({ place, standing, ratio, depth }) {
  if (place === "stuck") return pill("failed", standing);
  if (place === "idle") return pill(place, standing);
  if (depth === 0 && place === "at") return pill(place, `${percent(ratio ?? 0)} in use`);
  if (place === "at") return pill(place, standing);
  return pill(place, ratio === null ? "over, no share" : `${place} · ${percent(ratio)}`);
}

/**
 * @param {Queue} queue
 * @param {string} kind
 * @param {number} scale The amount that fills the bar.
 */
export function shareBar(queue, kind, scale) {
  const [usage, share, demand] = [queue.usage, queue.fair_share, queue.demand].map((all) => all[kind] ?? 0);
  const [min, max] = [queue.min[kind], queue.max[kind]];
  const pending = demand - usage;
  /** @param {number} value */
  const at = (value) => cssPercent(value / scale);
  const figures = { usage, "fair share": share, pending, min, max };
  const label = `${kindName(kind)}: ${Object.entries(figures)
    .flatMap(([name, value]) => (value === undefined ? [] : `${name} ${amount(kind, value)}`))
    .join(", ")}`;
  return h(
    "div.share",
    { role: "img", "aria-label": label, title: label },
    h(
      "div.figures",
      null,
      h("span", { class: demand === 0 && "faint" }, amountOf(kind, usage, share)),
      faint(pending > 0 && `+${amount(kind, pending)}`),
    ),
    h(
      "div.bar",
      null,
      h("i.pending", { style: { width: at(demand) } }),
      h("i.usage", { style: { width: at(usage) } }),
      h("i.excess", { style: { left: at(share), width: at(usage - share) } }),
      max !== undefined && max <= scale && h("i.max", { style: { left: at(max) } }),
      min !== undefined && h("i.min", { style: { left: at(min) } }),
      share > 0 && h("i.due", { style: { left: at(share) } }),
    ),
  );
}

export const barLegend = () =>
  h(
    "div.legend",
    null,
    [
      ["usage", "usage"],
      ["excess", "above its share"],
      ["pending", "pending"],
      ["due", "fair share"],
      ["min", "min"],
      ["max", "max"],
    ].map(([look, text]) => h("span", null, h("span.key", null, h("i", { class: look })), text)),
    h("span", null, "Figures are usage / fair share, + pending"),
  );

/**
 * How much of a kind a queue's bar has to show.
 * @param {Queue} queue
 * @param {string} kind
 * @param {Cluster} cluster
 */
export function extentOf(queue, kind, cluster) {
  const settled = Math.max(queue.usage[kind] ?? 0, queue.fair_share[kind] ?? 0, queue.min[kind] ?? 0);
  const wanted = Math.max(Math.min(queue.demand[kind] ?? 0, 2 * settled || Infinity), queue.max[kind] ?? 0);
  return Math.max(queue.usage[kind] ?? 0, Math.min(Math.max(settled, wanted), cluster.capacity[kind] ?? Infinity));
}

/**
 * The scale of each row's bar.
 * @param {QueueRow[]} rows
 * @param {(number | undefined)[]} parents
 * @param {string} kind
 * @param {Cluster} cluster
 */
function scalesOf(rows, parents, kind, cluster) {
  /** @type {Map<number | undefined, number>} */
  const widest = new Map();
  rows.forEach((row, at) =>
    widest.set(parents[at], Math.max(widest.get(parents[at]) ?? 0, extentOf(row, kind, cluster))),
  );
  /** @type {number[]} */
  const scales = [];
  for (const parent of parents) {
    const outer = parent === undefined ? (cluster.capacity[kind] ?? 0) : scales[parent];
    const own = widest.get(parent) ?? 0;
    const isAllSlivers = parent === undefined ? rows[0].depth > 0 : own < SLIVER * outer;
    scales.push(own > outer || isAllSlivers ? own : outer);
  }
  return scales;
}

/**
 * @param {string} path
 * @param {boolean} open
 */
function fold(path, open) {
  const { query } = currentRoute();
  /** @type {(list: string | undefined, has: boolean) => string} */
  const changed = (list, has) =>
    [...(list ?? "").split("\n").filter((each) => each && each !== path), ...(has ? [path] : [])].join("\n");
  refine({ open: changed(query.open, open), shut: changed(query.shut, !open) });
}

/**
 * @param {QueueRow} queue
 * @returns {(event: KeyboardEvent & {currentTarget: HTMLElement}) => void}
 */
const arrowKeys = (queue) => (event) => {
  if (event.altKey || event.metaKey) return;
  const row = event.currentTarget;
  if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    (event.key === "ArrowDown" ? row.nextElementSibling : row.previousElementSibling)?.querySelector("a")?.focus();
    event.preventDefault();
  } else if ((event.key === "ArrowRight" || event.key === "ArrowLeft") && queue.children > 0) {
    fold(queue.path, event.key === "ArrowRight");
  }
};

/**
 * @param {QueueRow} queue
 * @param {number} level
 * @param {string} name
 */
const nameCell = (queue, level, name) =>
  h(
    "th",
    { scope: "row" },
    h(
      "div.branch",
      { style: { "--level": level } },
      queue.children > 0 && queue.open !== undefined
        ? h("button.fold", {
            "aria-expanded": String(queue.open),
            "aria-label": `Fold or unfold ${queue.path}`,
            onclick: () => fold(queue.path, !queue.open),
          })
        : h("span.fold"),
      h("a.name", { href: urlOf("queue", queue.path), title: queue.path, class: !queue.leaf && "parent" }, name),
      h("span.faint", { title: "Weight" }, queue.weight !== 1 && `×${number(queue.weight)}`),
      queue.open === false && queue.children > 0 && faint(counted(queue.children, "queue")),
      queue.draining && pill("idle", "draining"),
    ),
  );

/**
 * @param {QueueRow[]} rows In the order of the tree, or the results of a search.
 * @param {Cluster} cluster
 */
export function treeTable(rows, cluster) {
  const kinds = kindsIn(cluster.capacity, ...rows.map((row) => row.demand));
  const isTree = rows[0].open !== undefined;
  /** @type {number[]} */
  const path = [];
  const levels = rows.map((row) => (isTree ? row.depth - rows[0].depth : 0));
  const parents = levels.map((level, at) => {
    path[level] = at;
    return level > 0 ? path[level - 1] : undefined;
  });
  const scales = kinds.map((kind) => scalesOf(rows, parents, kind, cluster));
  /** @type {(at: number) => Content} */
  const omissionsAfter = (at) => {
    const notes = [];
    for (
      let /** @type {number | undefined} */ up = at;
      up !== undefined && levels[up] >= (levels[at + 1] ?? 0);
      up = parents[up]
    ) {
      const { path: parent, open, hidden } = rows[up];
      if (!open || !hidden) continue;
      notes.push(
        h(
          "tr",
          { key: `${parent} more` },
          h(
            "td",
            { colspan: 5 + kinds.length },
            h(
              "div.branch",
              { style: { "--level": levels[up] + 1 } },
              h("span.fold"),
              faint(`${number(hidden)} more that want less: `, link(urlOf("", "", { q: `${parent}.` }), "search them")),
            ),
          ),
        ),
      );
    }
    return notes;
  };
  return [
    h(
      "div.scroll",
      null,
      h(
        "table.tree",
        null,
        h(
          "thead",
          null,
          h(
            "tr",
            null,
            h("th", null, "Queue"),
            h("th", null, "Standing"),
            h("th.number", null, "Running"),
            h("th.number", null, "Pending"),
            kinds.map((kind) => h("th.bars.spare", null, kindName(kind))),
            h("th.number.spare", { title: "By its siblings, in resource-hours" }, "Owed"),
          ),
        ),
        h(
          "tbody",
          null,
          rows.map((queue, at) => [
            h(
              "tr",
              { key: queue.path, onkeydown: arrowKeys(queue) },
              nameCell(
                queue,
                levels[at],
                levels[at] === 0 ? queue.path : queue.path.slice(rows[parents[at] ?? 0].path.length + 1),
              ),
              h("td", null, standingPill(queue)),
              h("td.number", { class: !queue.running && "faint" }, number(queue.running)),
              h(
                "td.number",
                null,
                queue.pending
                  ? link(urlOf("apps", "", { queue: queue.path, waiting: "1" }), number(queue.pending))
                  : faint("0"),
              ),
              kinds.map((kind, column) => h("td.spare", null, shareBar(queue, kind, scales[column][at]))),
              h("td.number.spare", null, hoursText(queue.owed_hours) || faint("0")),
            ),
            omissionsAfter(at),
          ]),
        ),
      ),
    ),
    kinds.length > 0 && barLegend(),
  ];
}
