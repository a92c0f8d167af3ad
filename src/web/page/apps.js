// Apps, with search and filters.
import { get } from "./api.js";
import { h } from "./dom.js";
import { amounts, causeText, counted, duration, enumText, moment, number } from "./format.js";
import { appLink, filterChips, queueLink, refine, turnPage, userLink } from "./route.js";
import { card, choices, faint, nothing, pill, searchBox, table } from "./widgets.js";

const STATES = ["RUNNING", "PENDING", "FINISHED", "FAILED", "CANCELLED"].map((name) => `APP_STATE_${name}`);

/** @param {App} app */
export const appPill = (app) => pill(enumText(app.state), enumText(app.state));

/** @param {App} app */
export const nodesText = ({ nodes }) => (nodes.length > 3 ? counted(nodes.length, "node") : nodes.join(", "));

/**
 * @param {App[]} apps
 * @param {Cluster} cluster
 */
export const appsTable = (apps, cluster) =>
  table(
    ["#Id?", "App", "State", "Queue?", "User?", "#Running?", "#Pending?", "#Age?", "Holds, or why"],
    apps.map((app) => ({
      key: app.id,
      cells: [
        faint(app.id),
        appLink(app.id, app.name),
        appPill(app),
        queueLink(app.queue),
        userLink(app.user),
        app.running ? number(app.running) : faint("0"),
        app.pending ? number(app.pending) : faint("0"),
        h("span.faint", { title: moment(app.submitted) }, duration(cluster.time - app.submitted)),
        h("div.prose", null, app.reason || faint(amounts(app.usage), app.running > 0 && ` on ${nodesText(app)}`)),
      ],
    })),
  );

/**
 * @param {AppList} list
 * @param {number} skip
 */
function pager({ apps, total, page_size }, skip) {
  /** @type {(text: string, to: number, possible: boolean) => Tag} */
  const button = (text, to, possible) =>
    h(
      "button",
      {
        "aria-disabled": String(!possible),
        onclick: (/** @type {{currentTarget: Element}} */ event) =>
          possible && turnPage({ skip: to > 0 ? String(to) : "" }, event.currentTarget),
      },
      text,
    );
  return (
    (skip > 0 || total > page_size) &&
    h(
      "div.pager",
      null,
      faint(apps.length > 0 && `${number(skip + 1)} to ${number(skip + apps.length)} of ${number(total)}`),
      button("Previous", skip - page_size, skip > 0),
      button("Next", skip + page_size, skip + page_size < total),
    )
  );
}

/** @type {View} */
export async function appsView(route) {
  const { q, state, waiting, cause, queue, user, order, skip } = route.query;
  const list = await get("apps", { q, state, waiting, cause, queue, user, order, skip });
  /** @type {(text: string, count?: number) => Content} */
  const withCount = (text, count = 0) => [text, faint(number(count))];
  const all = Object.values(list.states).reduce((sum = 0, count = 0) => sum + count, 0);
  /** @type {[string, Content][]} */
  const states = [
    ["", withCount("all", all)],
    ["waiting", withCount("waiting", list.waiting)],
  ];
  for (const name of STATES) states.push([name, withCount(enumText(name), list.states[name])]);
  /** @type {[string, Content][]} */
  const causes = [["", "Any cause"]];
  for (const [name, count] of Object.entries(list.causes)) causes.push([name, withCount(causeText(name), count)]);
  /** @param {string} value */
  const chooseState = (value) =>
    refine({ state: value === "waiting" ? "" : value, waiting: value === "waiting" ? "1" : "", cause: "", skip: "" });
  return (cluster) => [
    h("h1.unseen", null, "Apps"),
    card(
      "Apps",
      searchBox("Search name, user, label or id", q, (text) => refine({ q: text, skip: "" })),
      h(
        "div.controls",
        null,
        choices("State", states, waiting ? "waiting" : (state ?? ""), chooseState),
        choices(
          "Order",
          [
            ["", "newest first"],
            ["oldest", "oldest first"],
          ],
          order ?? "",
          (value) => refine({ order: value, skip: "" }),
        ),
        waiting && choices("Cause", causes, cause ?? "", (value) => refine({ cause: value, skip: "" })),
        filterChips(route, ["queue", "user"]),
      ),
      list.apps.length > 0
        ? appsTable(list.apps, cluster)
        : all || q || queue || user
          ? nothing("No app matches.")
          : nothing("No apps yet. Try ", h("code", null, "fairshare run -- hostname")),
      pager(list, Number(skip ?? 0)),
    ),
  ];
}
