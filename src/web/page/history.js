// Apps that have ended, for as long as history is kept.
import { get } from "./api.js";
import { appPill, nodesText } from "./apps.js";
import { h } from "./dom.js";
import { amounts, duration, enumText, moment, useText } from "./format.js";
import { appLink, queueLink, refine, tokenPager, userLink } from "./route.js";
import { card, choices, faint, nothing, searchBox, table } from "./widgets.js";

/** @type {View} */
export async function historyView({ query }) {
  const { user, queue, name, state, page } = query;
  const { apps, next_page } = await get("history", { user, queue, name, state, page });
  /** @type {(key: string) => (value: string) => void} */
  const filterBy = (key) => (value) => refine({ [key]: value, page: "", earlier: "" });
  /** @type {[string, Content][]} */
  const states = [["", "all"]];
  for (const each of ["APP_STATE_FINISHED", "APP_STATE_FAILED", "APP_STATE_CANCELLED"])
    states.push([each, enumText(each)]);
  return () => [
    h("h1.unseen", null, "History"),
    card(
      "History",
      null,
      h(
        "div.controls",
        null,
        choices("State", states, state ?? "", filterBy("state")),
        searchBox("User", user, filterBy("user")),
        searchBox("Queue", queue, filterBy("queue")),
        searchBox("Whole name", name, filterBy("name")),
      ),
      apps.length === 0
        ? nothing("No app that has ended matches.")
        : table(
            ["#Id?", "App", "State", "Queue?", "User?", "Ended?", "#Ran for?", "Nodes?", "Why, or what it used"],
            apps.map((app) => ({
              key: app.id,
              cells: [
                faint(app.id),
                appLink(app.id, app.name),
                appPill(app),
                queueLink(app.queue),
                userLink(app.user),
                faint(moment(app.ended ?? 0)),
                app.started !== undefined && duration((app.ended ?? 0) - app.started),
                nodesText(app),
                h(
                  "div.prose",
                  null,
                  app.reason,
                  app.use && h("div.below", null, `${useText(app.use)}; asked for ${amounts(app.resources)}`),
                ),
              ],
            })),
          ),
      tokenPager(query, next_page),
    ),
  ];
}
