// The first view: who is over and under their share, what waits and why, and where there is room.
import { get } from "./api.js";
import { h } from "./dom.js";
import { preemptionsTable } from "./events.js";
import {
  amount,
  amountOf,
  amounts,
  bookingText,
  causeText,
  counted,
  duration,
  enumText,
  kindName,
  kindsIn,
  number,
  percent,
} from "./format.js";
import { groupName, noNodes } from "./nodes.js";
import { appLink, link, queueLink, refine, urlOf } from "./route.js";
import { standingPill, treeTable } from "./tree.js";
import { card, faint, footnote, meter, nothing, searchBox, tile } from "./widgets.js";

const LINES = 5;

/**
 * @param {string} key
 * @param {Content} title
 * @param {Content} figure
 * @param {Content} detail
 */
const entry = (key, title, figure, detail) =>
  h("li", { key }, h("div.lead", null, title), h("div.number", null, figure), h("div.detail", null, detail));

/**
 * @param {Cluster} cluster
 * @param {AppList} apps
 * @param {NodeList} nodes
 */
function clusterTiles(cluster, apps, nodes) {
  const troubled = Object.entries(nodes.states).filter(([state, count]) => count && state !== "NODE_STATE_READY");
  const kinds = kindsIn(cluster.capacity, cluster.draining);
  const whole = Object.fromEntries(
    kinds.map((kind) => [kind, (cluster.capacity[kind] ?? 0) + (cluster.draining[kind] ?? 0)]),
  );
  return h(
    "div.tiles",
    null,
    kinds.map((kind) => {
      const all = whole[kind];
      const used = (cluster.usage[kind] ?? 0) / all;
      return tile(
        kindName(kind),
        [percent(used), h("small", null, amountOf(kind, cluster.usage[kind], all))],
        meter(used),
        cluster.draining[kind] !== undefined && `${amount(kind, cluster.draining[kind])} out of service`,
      );
    }),
    tile(
      "Apps",
      [number(cluster.live_apps), h("small", null, "live")],
      link(urlOf("apps", "", { state: "APP_STATE_RUNNING" }), `${number(apps.states.APP_STATE_RUNNING ?? 0)} running`),
      " · ",
      link(urlOf("apps", "", { waiting: "1" }), `${number(apps.waiting)} waiting`),
    ),
    tile(
      "Nodes",
      [number(nodes.states.NODE_STATE_READY ?? 0), h("small", null, "ready")],
      troubled.map(([state, count], at) => [
        at > 0 && " · ",
        link(urlOf("nodes", "", { state }), `${number(count ?? 0)} ${enumText(state)}`),
      ]),
      troubled.length === 0 && (cluster.nodes > 0 ? "all take work" : "none has joined"),
    ),
  );
}

/**
 * @param {Answers["standing"]} standing
 * @param {Cluster} cluster
 */
function standingCard({ under, over, at, stuck }, cluster) {
  /** @param {QueueRow} queue */
  const line = (queue) => {
    const sign = queue.place === "under" ? 1 : -1;
    /** @param {string} kind */
    const gap = (kind) => Math.max(0, sign * ((queue.fair_share[kind] ?? 0) - (queue.usage[kind] ?? 0)));
    const gaps = amounts(Object.fromEntries(kindsIn(cluster.capacity).map((kind) => [kind, gap(kind)])));
    return entry(
      queue.path,
      queueLink(queue.path),
      standingPill(queue),
      queue.place === "at" || queue.place === "stuck"
        ? `holds ${amounts(queue.usage) || "nothing"}`
        : `${sign > 0 ? "short by" : "above by"} ${gaps}`,
    );
  };
  const fromUnder = Math.max(Math.ceil(LINES / 2), LINES - over.queues.length);
  const queues = [...under.queues.slice(0, fromUnder), ...over.queues, ...stuck.queues, ...at.queues].slice(0, LINES);
  return card(
    "Over and under share",
    queues.length > 0 && `${number(under.total)} under · ${number(over.total)} over`,
    queues.length > 0 ? h("ul.entries", null, queues.map(line)) : nothing("No queue has work."),
  );
}

/**
 * @param {AppList} apps
 * @param {Cluster} cluster
 */
function waitingCard(apps, cluster) {
  const causes = Object.entries(apps.causes)
    .sort(([, a = 0], [, b = 0]) => b - a)
    .slice(0, 4);
  return card(
    "What waits, and why",
    apps.total > 0 && link(urlOf("apps", "", { waiting: "1", order: "oldest" }), counted(apps.total, "app")),
    apps.total === 0
      ? nothing("Nothing waits.")
      : [
          h(
            "ul.causes",
            null,
            causes.map(([cause, count = 0]) =>
              h(
                "li",
                { key: cause },
                link(urlOf("apps", "", { waiting: "1", cause }), causeText(cause)),
                meter(count / apps.total, "over"),
                h("span.number", null, number(count)),
              ),
            ),
          ),
          h(
            "ul.entries",
            null,
            apps.apps
              .slice(0, LINES - Math.ceil(0.6 * causes.length))
              .map((app) =>
                entry(
                  app.id,
                  appLink(app.id, app.name),
                  faint(duration(cluster.time - app.submitted)),
                  h("span", { title: app.reason }, app.reason),
                ),
              ),
          ),
        ],
  );
}

/**
 * @param {NodeList} nodes
 * @param {Cluster} cluster
 */
function roomCard(nodes, cluster) {
  /** @param {NodeGroup} group */
  const roominess = (group) => {
    /** @param {string} kind */
    const part = (kind) => (group.free[kind] ?? 0) / (cluster.capacity[kind] ?? 1);
    // Memory is of no use without CPUs, nor they without it.
    const basics = kindsIn(group.capacity).filter((kind) => kind === "cpu" || kind === "memory");
    const basic = Math.min(1, ...basics.map(part));
    return basic > 0 ? basic + part("gpu") : 0;
  };
  const roomy = nodes.groups
    .filter(roominess)
    .sort((a, b) => roominess(b) - roominess(a))
    .slice(0, LINES);
  /** @param {NodeGroup} group */
  const most = (group) =>
    kindsIn(group.most_free)
      .map((kind) => `${amount(kind, group.most_free[kind])} ${kindName(kind)}`)
      .join(", ");
  return card(
    "Where there is room",
    cluster.nodes > 0 && link(urlOf("nodes"), "All nodes"),
    roomy.length > 0
      ? h(
          "ul.entries",
          null,
          roomy.map((group) =>
            entry(
              groupName(group),
              h("span", { title: `The most free on one node: ${most(group)}` }, `${amounts(group.free)} free`),
              faint(group.idle > 0 && `${number(group.idle)} idle`),
              `on ${counted(group.nodes, "node")} of ${groupName(group)}`,
            ),
          ),
        )
      : cluster.nodes > 0
        ? nothing("No node that takes work has both CPUs and memory to spare.")
        : noNodes(),
    nodes.holding > 0 &&
      footnote(
        link(urlOf("nodes", "", { holding: "1" }), counted(nodes.holding, "node")),
        nodes.holding === 1 ? " holds" : " hold",
        " room for work that waits.",
      ),
  );
}

/** @type {View} */
export async function overview({ query: { q, open, shut } }) {
  const [tree, standing, apps, nodes, { events }] = await Promise.all([
    get("tree", { q, open, shut }),
    get("standing"),
    get("apps", { waiting: "1", order: "oldest" }),
    get("nodes"),
    get("events", { types: "APP_PREEMPTED", last: String(LINES) }),
  ]);
  return (cluster) => [
    h("h1.unseen", null, "Queues"),
    clusterTiles(cluster, apps, nodes),
    cluster.summary.includes("Out of service") && h("p.faint", null, cluster.summary),
    cluster.bookings.map((booking) => h("p.faint", null, `${counted(booking.nodes, "node")} ${bookingText(booking)}`)),
    h("div.columns", null, standingCard(standing, cluster), waitingCard(apps, cluster), roomCard(nodes, cluster)),
    card(
      "Queues",
      [!q && counted(tree.total, "queue"), searchBox("Search queues", q, (text) => refine({ q: text }))],
      tree.queues.length > 0 ? treeTable(tree.queues, cluster) : nothing("No queue has that in its path."),
      q &&
        tree.total > tree.queues.length &&
        footnote(`These ${tree.queues.length} want the most, of ${number(tree.total)} that match.`),
    ),
    events.length > 0 &&
      card("Recent preemptions", link(urlOf("preemptions"), "All"), preemptionsTable(events, cluster)),
  ];
}
