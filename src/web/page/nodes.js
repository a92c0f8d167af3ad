// The nodes as a heat map, in groups of one size.
import { get } from "./api.js";
import { h } from "./dom.js";
import { amounts, counted, enumText, kindName, kindsIn, number } from "./format.js";
import { refine, urlOf } from "./route.js";
import { card, choices, faint, footnote, nothing, searchBox } from "./widgets.js";

/** A map of no more nodes than this has room for their names. */
const MOST_NAMED = 60;

const MARKS = [
  ["holds", "holds room"],
  ["draining", "draining or drained"],
  ["unreachable", "unreachable"],
  ["lost", "lost"],
];

/** @param {NodeGroup} group */
export const groupName = (group) => amounts(group.each) || "other sizes";

export const noNodes = () => nothing("No node has joined. Start one with ", h("code", null, "fairshare agent"));

/**
 * The arrows move among a group's nodes, of which only one is a stop for Tab.
 * @param {KeyboardEvent & {currentTarget: HTMLElement, target: HTMLElement}} event
 */
function moveInMap(event) {
  const cells = /** @type {HTMLElement[]} */ ([...event.currentTarget.children]);
  const across = cells.filter((cell) => cell.offsetTop === cells[0].offsetTop).length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
  if (!step || event.altKey || event.metaKey) return;
  event.preventDefault();
  cells[cells.indexOf(event.target) + step]?.focus();
}

/**
 * The least use must not look like none.
 * @param {number} used In percent.
 */
const heat = (used) => ({ "--heat": `${used > 0 ? Math.min(Math.round(14 + (0.86 * used ** 1.5) / 10), 100) : 0}%` });

/**
 * @param {NodeCell} node
 * @param {number} at
 * @param {string | undefined} kind By default its fullest.
 */
function cell(node, at, kind) {
  const all = Object.values(node.used).map(Number);
  const used = kind ? node.used[kind] : Math.max(0, ...all);
  const state = node.state && enumText(node.state);
  const usage = kindsIn(Object.fromEntries(Object.keys(node.used).map((each) => [each, true]))).map(
    (each) => `${kindName(each)} ${node.used[each]}%`,
  );
  const label = [node.name, state, node.holds && "holds room", ...usage].filter(Boolean).join(" · ");
  return h("a.cell", {
    href: urlOf("node", node.name),
    style: heat(used ?? 0),
    class: [used === undefined && "without", state, node.holds && "holds"].filter(Boolean).join(" "),
    "aria-label": label,
    "data-name": node.name,
    "data-tip": label,
    tabindex: at === 0 ? 0 : -1,
  });
}

const mapLegend = () =>
  h(
    "div.legend",
    null,
    h(
      "span",
      null,
      "empty",
      [0, 20, 40, 60, 80, 100].map((used) => h("i.cell", { style: heat(used) })),
      "full",
    ),
    MARKS.map(([mark, text]) => h("span", null, h("i.cell", { class: mark }), text)),
  );

/**
 * @param {NodeGroup} group
 * @param {string | undefined} kind
 */
const groupMap = (group, kind) =>
  h(
    "div.group",
    { key: groupName(group) },
    h(
      "div",
      null,
      h("h3", null, groupName(group), faint(` × ${number(group.nodes)}`)),
      h(
        "p.faint",
        null,
        `${amounts(group.free) || "nothing"} free`,
        group.idle > 0 && `, ${counted(group.idle, "idle node")}`,
      ),
    ),
    h(
      "div.map",
      { onkeydown: moveInMap },
      group.listed.map((node, at) => cell(node, at, kind)),
    ),
  );

/** @type {View} */
export async function nodesView({ query: { q, state, holding, kind } }) {
  const list = await get("nodes", { q, state, holding, map: "1" });
  const matching = list.groups.reduce((sum, group) => sum + group.nodes, 0);
  const listed = list.groups.reduce((sum, group) => sum + group.listed.length, 0);
  const all = Object.values(list.states).reduce((sum = 0, count = 0) => sum + count, 0) ?? 0;
  /** @type {[string, Content][]} */
  const states = [
    ["", ["all", faint(number(all))]],
    ["holding", ["holding room", faint(number(list.holding))]],
  ];
  for (const [name, count = 0] of Object.entries(list.states))
    states.push([name, [enumText(name), faint(number(count))]]);
  return (cluster) => {
    /** @type {[string, Content][]} */
    const kinds = [["", "fullest kind"]];
    for (const name of kindsIn(cluster.capacity)) kinds.push([name, kindName(name)]);
    return [
      h("h1.unseen", null, "Nodes"),
      card(
        "Nodes",
        searchBox("Search name or label", q, (text) => refine({ q: text })),
        all === 0
          ? noNodes()
          : [
              h(
                "div.controls",
                null,
                choices("State", states, holding ? "holding" : (state ?? ""), (value) =>
                  refine({ state: value === "holding" ? "" : value, holding: value === "holding" ? "1" : "" }),
                ),
                choices("Colour by", kinds, kind ?? "", (value) => refine({ kind: value })),
              ),
              mapLegend(),
              matching === 0 && nothing("No node matches."),
              h(
                "div",
                { key: "groups", class: listed <= MOST_NAMED && "named" },
                list.groups.toSorted((a, b) => b.nodes - a.nodes).map((group) => groupMap(group, kind)),
              ),
              listed < matching &&
                footnote(
                  `The map has the first ${number(listed)} of ${number(matching)} nodes; the figures count all. Search or filter to see the others.`,
                ),
            ],
      ),
    ];
  };
}
