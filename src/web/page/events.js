// Events, and the preemptions among them. The daemon gives the oldest first, and these show the newest.
import { get } from "./api.js";
import { h } from "./dom.js";
import { amounts, counted, duration, enumText, moment } from "./format.js";
import { appLink, filterChips, link, queueLink, refine, urlOf, userLink } from "./route.js";
import { card, choices, faint, footnote, nothing, pill, table } from "./widgets.js";

const MOST_EVENTS = 200;

/** @type {Record<string, string | undefined>} */
const TRIGGERS = {
  TRIGGER_MIN: "that queue was below its min",
  TRIGGER_SHARE: "that queue was below its fair share",
  TRIGGER_PRIORITY: "that app has a higher priority",
};

/** @param {...Content} text */
const below = (...text) => h("div.below", null, text);

/** @param {string} type */
function toneOf(type) {
  if (/FAILED|REJECTED|REFUSED|LOST|UNREACHABLE/.test(type)) return "failed";
  if (/PREEMPTED|INTERRUPTED|_DRAIN/.test(type)) return "over";
  return /STARTED|JOINED|READY|FINISHED/.test(type) ? "running" : "idle";
}

/** @param {ClusterEvent} event */
function subjectUrl({ app_id, node, queue, type }) {
  if (app_id !== "0") return urlOf("app", app_id);
  if (node) return urlOf("node", node);
  return queue && type !== "EVENT_TYPE_QUEUE_REMOVED" ? urlOf("queue", queue) : undefined;
}

/** @param {ClusterEvent[]} events */
const eventsTable = (events) =>
  table(
    ["Time", "Event?", "What happened", events.some((event) => event.actor) ? "By" : ""],
    events.toReversed().map((event) => {
      const href = subjectUrl(event);
      return {
        key: event.cursor,
        cells: [
          faint(moment(event.time)),
          pill(toneOf(event.type), enumText(event.type)),
          h("div.prose.wide", null, href ? h("a.plain", { href }, event.text) : event.text),
          event.actor,
        ],
      };
    }),
  );

/**
 * @param {ClusterEvent[]} events
 * @param {Route["query"]} filter
 */
export const eventsCard = (events, filter) =>
  card(
    "Events",
    events.length > 0 && link(urlOf("events", "", filter), "More"),
    events.length > 0 ? eventsTable(events) : nothing("None so far."),
  );

/**
 * @param {ClusterEvent[]} events
 * @param {Cluster} cluster
 */
export const preemptionsTable = (events, cluster) =>
  table(
    ["#When", "Who", "Lost?", "To", "Because?"],
    events.toReversed().map(({ notice, ...event }) => ({
      key: event.cursor,
      cells: [
        h("span.faint", { title: moment(event.time) }, `${duration(Math.round(cluster.time - event.time))} ago`),
        [appLink(event.app_id, event.app), below(" of ", userLink(event.user), " in ", queueLink(event.queue))],
        [amounts(event.resources), below(` in ${counted(event.allocations, "allocation")}`)],
        notice && [appLink(notice.for_app_id, notice.for_app), below(" in ", queueLink(notice.for_queue))],
        notice && h("div.prose", null, TRIGGERS[notice.trigger]),
      ],
    })),
  );

/** @param {ClusterEvent[]} events */
const cutOff = (events) =>
  events.length === MOST_EVENTS &&
  footnote(`These are the newest ${MOST_EVENTS}. `, h("code", null, "fairshare events"), " lists all.");

/** @type {View} */
export async function preemptionsView(route) {
  const { queue, user } = route.query;
  const { events } = await get("events", { types: "APP_PREEMPTED", queue, user, last: String(MOST_EVENTS) });
  return (cluster) => [
    h("h1.unseen", null, "Preemptions"),
    card(
      "Recent preemptions",
      filterChips(route, ["queue", "user"]),
      events.length > 0 ? preemptionsTable(events, cluster) : nothing("Nothing has been preempted."),
      cutOff(events),
    ),
  ];
}

/** @type {View} */
export async function eventsView(route) {
  const { types, app, queue, node, user } = route.query;
  const { events } = await get("events", { types, app, queue, node, user, last: String(MOST_EVENTS) });
  /** @type {[string, Content][]} */
  const subjects = [
    ["", "all"],
    ["APP", "apps"],
    ["NODE,BOOKING", "nodes"],
    ["QUEUE", "queues"],
    ["DAEMON,CONFIG,TOKEN,BACKUP", "the daemon"],
  ];
  return () => [
    h("h1.unseen", null, "Events"),
    card(
      "Events",
      [
        filterChips(route, ["app", "queue", "node", "user"]),
        choices("Subject", subjects, types ?? "", (value) => refine({ types: value })),
      ],
      events.length > 0 ? eventsTable(events) : nothing("No event matches."),
      cutOff(events),
    ),
  ];
}
