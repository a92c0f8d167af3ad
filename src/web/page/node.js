// One node: what it runs, what it holds room for, and its events.
import { get } from "./api.js";
import { allocationState, labelTags } from "./app.js";
import { h } from "./dom.js";
import { eventsCard } from "./events.js";
import {
  amount,
  amountOf,
  amounts,
  bookingText,
  duration,
  enumText,
  kindName,
  kindsIn,
  moment,
  number,
  percent,
  useText,
} from "./format.js";
import { appLink, userLink } from "./route.js";
import { card, faint, footnote, meter, nothing, pill, table, tile } from "./widgets.js";

/** @type {View} */
export async function nodeView({ subject: name }) {
  const [{ node, allocations }, { events }] = await Promise.all([
    get("node", { name }),
    get("events", { node: name, last: "20" }),
  ]);
  const facts = [
    node.address,
    node.idle_seconds !== undefined && `idle for ${duration(node.idle_seconds)}`,
    node.drain_reason && `drained because: ${node.drain_reason}`,
    node.drain_deadline !== undefined && `its work is stopped at ${moment(node.drain_deadline)}`,
    node.state === "NODE_STATE_DRAINING" &&
      (node.drained_by === undefined ? "some of its work has no time limit" : `empty by ${moment(node.drained_by)}`),
    ...node.bookings.map(bookingText),
    node.fault && `fault: ${node.fault}`,
    node.remark,
  ];
  return (cluster) => [
    h(
      "div.heading",
      null,
      h("h1", null, node.name),
      pill(enumText(node.state), enumText(node.state)),
      h("p", null, facts.filter(Boolean).join(" · "), " ", labelTags(node.labels)),
    ),
    h(
      "div.tiles",
      null,
      kindsIn(node.capacity).map((kind) => {
        const used = (node.usage[kind] ?? 0) / (node.capacity[kind] ?? 1);
        const held = node.held[kind] ? `, ${amount(kind, node.held[kind])} held` : "";
        return tile(
          kindName(kind),
          [percent(used), h("small", null, amountOf(kind, node.usage[kind], node.capacity[kind]) + held)],
          meter(used),
        );
      }),
    ),
    node.holds.length > 0 &&
      card(
        "Holds room for",
        null,
        table(
          ["App", "By", "Waits for"],
          node.holds.map((hold) => ({
            cells: [
              appLink(hold.app_id, hold.app),
              hold.preempts ? "preempting" : "waiting",
              h("div.prose", null, hold.waits_on),
            ],
          })),
        ),
      ),
    card(
      "Allocations",
      null,
      allocations.length === 0
        ? nothing("It runs nothing.")
        : table(
            ["#Id?", "App", "User", "Resources?", "#Ran for?", "Until", "State?"],
            allocations.map((each) => ({
              key: each.id,
              cells: [
                faint(each.id),
                appLink(each.app_id, each.app),
                userLink(each.user),
                [amounts(each.resources), each.use && h("div.below", null, useText(each.use))],
                duration(cluster.time - each.granted),
                each.ends_by === undefined ? faint("no limit") : moment(each.ends_by),
                h("div.prose", null, allocationState(each, cluster)),
              ],
            })),
          ),
      node.running > allocations.length &&
        footnote(`These are ${number(allocations.length)} of ${number(node.running)}.`),
    ),
    eventsCard(events, { node: node.name }),
  ];
}
