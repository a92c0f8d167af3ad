// One queue: its shares, its last hours, its users and its apps.
import { get } from "./api.js";
import { appsTable } from "./apps.js";
import { h } from "./dom.js";
import { eventsCard } from "./events.js";
import { amount, amounts, counted, deliveredText, duration, hoursText, kindName, kindsIn, number } from "./format.js";
import { duePlot, sharePlot } from "./plot.js";
import { link, queueLink, urlOf, userLink } from "./route.js";
import { extentOf, shareBar, standingPill, treeTable } from "./tree.js";
import { card, faint, footnote, nothing, table } from "./widgets.js";

const MOST_APPS = 10;
const MOST_USERS = 20;

/** @param {QueueRow} queue */
function queueHeading(queue) {
  const names = queue.path.split(".");
  const facts = [
    `weight ${number(queue.weight)}`,
    `policy ${queue.policy}`,
    `${number(queue.running)} running`,
    `${number(queue.pending)} pending`,
    queue.preempted > 0 && `${number(queue.preempted)} preempted`,
    queue.seconds_under > 0 && `${duration(queue.seconds_under)} under its share`,
    deliveredText(queue) && `has had ${deliveredText(queue)} due`,
    hoursText(queue.owed_hours) && `owed ${hoursText(queue.owed_hours)}`,
    queue.created && "created by routing",
    queue.draining && "draining",
  ];
  return h(
    "div.heading",
    null,
    h(
      "h1",
      null,
      names.slice(0, -1).map((name, at) => [link(urlOf("queue", names.slice(0, at + 1).join(".")), name), faint(".")]),
      names.at(-1),
    ),
    standingPill(queue),
    h("p", null, facts.filter(Boolean).join(" · ")),
  );
}

/**
 * @param {QueueRow} queue
 * @param {string} kind
 * @param {QueueDetail["history"]} history
 * @param {Cluster} cluster
 */
function kindCard(queue, kind, history, cluster) {
  const bounds = { min: queue.min[kind], "steady share": queue.steady_share[kind], max: queue.max[kind] };
  return card(
    kindName(kind),
    Object.entries(bounds)
      .flatMap(([name, value]) => (value === undefined ? [] : `${name} ${amount(kind, value)}`))
      .join(" · "),
    h("div.padded", null, shareBar(queue, kind, extentOf(queue, kind, cluster))),
    history.kinds[kind] &&
      sharePlot(kind, history.kinds[kind], {
        title: `${kindName(kind)} of ${queue.path} over time`,
        xs: history.times,
        axis: "clock",
      }),
    history.kinds[kind]?.due.some(Boolean) &&
      duePlot(kind, history.kinds[kind], {
        title: `${kindName(kind)} hours delivered to ${queue.path}, and due`,
        xs: history.times,
        axis: "clock",
        height: 130,
      }),
  );
}

/**
 * @param {QueueRow} queue
 * @param {QueueDetail} detail
 * @param {Cluster} cluster
 */
function usersCard(queue, { users, more_users }, cluster) {
  const kinds = kindsIn(cluster.capacity);
  /** @param {Account} user */
  const size = (user) => Math.max(0, ...kinds.map((kind) => (user.usage[kind] ?? 0) / (cluster.capacity[kind] ?? 1)));
  /** @param {Account} user */
  const limit = (user) =>
    [amounts(user.max), user.max_apps !== undefined && counted(user.max_apps, "app")].filter(Boolean).join(" · ");
  const own = users.filter((user) => user.queue === queue.path).sort((a, b) => size(b) - size(a));
  return card(
    "Users",
    null,
    own.length === 0
      ? nothing("Nobody has an app here.")
      : table(
          [
            "User",
            ...kinds.map((kind) => `#${kindName(kind)}?`),
            "#Owed",
            "#Delivered / due?",
            "#Apps?",
            "#Running",
            "#Pending",
            "#Limit here?",
          ],
          own.slice(0, MOST_USERS).map((user) => ({
            key: user.name,
            cells: [
              userLink(user.name),
              ...kinds.map((kind) => amount(kind, user.usage[kind])),
              hoursText(user.owed_hours) || faint("0"),
              deliveredText(user) || faint("0"),
              number(user.apps),
              number(user.running),
              number(user.pending),
              limit(user) || faint("none"),
            ],
          })),
        ),
    own.length > MOST_USERS &&
      footnote(
        `These hold the most, of ${more_users ? "the first " : ""}${number(own.length)}. `,
        h("code", null, "fairshare users"),
        " lists all.",
      ),
  );
}

/** @type {View} */
export async function queueView({ subject: path, query: { open, shut } }) {
  const [tree, detail, apps, { events }] = await Promise.all([
    get("tree", { top: path, open, shut }),
    get("queue", { path }),
    get("apps", { queue: path }),
    get("events", { queue: path, last: "10" }),
  ]);
  const [queue] = tree.queues;
  return (cluster) => {
    if (!queue) return nothing("The queue has just gone. ", queueLink("root"));
    const kinds = kindsIn(cluster.capacity, queue.demand);
    return [
      queueHeading(queue),
      kinds.length > 0 &&
        h(
          "div.columns",
          { key: "kinds" },
          kinds.map((kind) => kindCard(queue, kind, detail.history, cluster)),
        ),
      queue.children > 0 && card("Queues below it", null, treeTable(tree.queues, cluster)),
      usersCard(queue, detail, cluster),
      card(
        "Newest apps",
        apps.total > 0 && link(urlOf("apps", "", { queue: queue.path }), `All ${number(apps.total)}`),
        apps.total > 0 ? appsTable(apps.apps.slice(0, MOST_APPS), cluster) : nothing("No app has been here lately."),
      ),
      eventsCard(events, { queue: queue.path }),
    ];
  };
}
