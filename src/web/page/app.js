// One app: why it waits, what it asked for, its allocations and its events.
import { get } from "./api.js";
import { appPill } from "./apps.js";
import { h } from "./dom.js";
import { eventsCard } from "./events.js";
import { amounts, causeText, duration, enumText, moment, number, useText } from "./format.js";
import { appLink, nodeLink, queueLink, refine, tokenPager, userLink } from "./route.js";
import { card, choices, faint, footnote, nothing, pill, table, tile } from "./widgets.js";

const ROWS_AT_FIRST = 5;

/**
 * The first few of a list, and a button for the rest, unless the URL says that all are wanted.
 * @template Item
 * @param {Item[]} items
 * @param {Route["query"]} query
 * @param {string} name
 */
function firstFew(items, query, name) {
  const all = query[name] === "all";
  const toggle = () => refine({ [name]: all ? "" : "all" });
  return {
    shown: all ? items : items.slice(0, ROWS_AT_FIRST),
    more:
      items.length > ROWS_AT_FIRST &&
      h("div.pager", null, h("button", { onclick: toggle }, all ? "Fewer" : `All ${number(items.length)} ${name}`)),
  };
}

/** @param {Record<string, string>} labels */
export const labelTags = (labels) => Object.entries(labels).map(([key, value]) => h("code", null, `${key}=${value}`));

/**
 * @param {Allocation} allocation
 * @param {Cluster} cluster
 */
export function allocationState({ state, end_reason, cause, notice, given_up }, cluster) {
  if (state === "ALLOCATION_STATE_RUNNING")
    return notice
      ? [pill("over", `stops in ${duration(notice.deadline - cluster.time)}`), faint(` ${notice.text}`)]
      : pill("running", "running");
  if (state === "ALLOCATION_STATE_STOPPING") return [pill("over", "stopping"), faint(` ${cause}`)];
  const failed = cluster.failure_reasons.includes(end_reason) || given_up;
  return [
    pill(failed ? "failed" : notice ? "over" : "idle", enumText(end_reason)),
    faint(cause !== enumText(end_reason) && ` ${cause}`),
  ];
}

/**
 * As a shell would take it.
 * @param {string[]} words
 */
const commandLine = (words) =>
  words.map((word) => (/^[\w%+,./:=@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");

/**
 * Each request has its own reasons. Those that are alike become one, and one of each cause comes first, so that
 * the first few tell the whole story.
 * @param {AppDetail["reasons"]} reasons
 */
function digest(reasons) {
  const distinct = [...Map.groupBy(reasons, ({ cause, text, remedy }) => `${cause} ${text} ${remedy}`).values()].map(
    (same) => ({ ...same[0], request: same.length > 1 ? `${number(same.length)} requests` : same[0].request }),
  );
  const byCause = [...Map.groupBy(distinct, ({ cause }) => cause).values()];
  return [...byCause.map(([first]) => first), ...byCause.flatMap((all) => all.slice(1))];
}

/** @param {AppDetail} detail */
function endingCard({ app, failures }) {
  const cancelled = app.state === "APP_STATE_CANCELLED";
  const own = app.ended !== undefined && (cancelled || failures.length === 0) && app.reason;
  return (
    (own || failures.length > 0) &&
    card(
      cancelled ? "Why it ended" : app.ended === undefined ? "What has failed" : "Why it failed",
      null,
      own && h("p.padded", null, own),
      failures.map(({ text, last_output }) =>
        h("div.failure", null, h("p", null, text), last_output && h("pre", null, last_output)),
      ),
    )
  );
}

/** @param {AppDetail} detail */
function factsCard({ app, after, requests }) {
  const command = requests.at(-1)?.request.command;
  /** @type {Record<string, string | undefined>} */
  const verbs = { CONDITION_ANY: "ends", CONDITION_FAILURE: "fails", CONDITION_START: "starts" };
  /** @type {[string, Content][]} */
  const facts = [
    ["Directory", command?.directory],
    ["Image", command?.image],
    ["Asked for", amounts(app.resources)],
    ["Used", useText(app.use)],
    ["Nodes", app.nodes.length > 0 && app.nodes.map((name) => [nodeLink(name), " "])],
    [
      "After",
      after.length > 0 &&
        after.map(({ app_id, condition, by_index }) =>
          h(
            "div",
            null,
            by_index && "the same index of ",
            appLink(app_id, `app ${app_id}`),
            ` ${verbs[condition] ?? "succeeds"}`,
          ),
        ),
    ],
    ["Not before", app.begin !== undefined && moment(app.begin)],
    ["Started", app.started !== undefined && moment(app.started)],
    ["Ended", app.ended !== undefined && moment(app.ended)],
  ];
  return card(
    "Details",
    null,
    h(
      "dl.facts",
      null,
      facts.map(([name, value]) => value && [h("dt", null, name), h("dd", null, value)]),
    ),
  );
}

/**
 * @param {AppDetail} detail
 * @param {Route["query"]} query
 */
function reasonsCard({ app, reasons, requests }, query) {
  const { shown, more } = firstFew(digest(reasons), query, "reasons");
  if (reasons.length === 0) return null;
  return card(
    app.pending > 0 ? "Why it waits" : "What it has lost",
    null,
    h(
      "ul.reasons",
      null,
      shown.map(({ request, cause, text, remedy }) =>
        h(
          "li",
          null,
          h("strong", null, causeText(cause), requests.length > 1 && h("div.faint", null, request)),
          h("div", null, h("p", null, text), remedy && h("p.faint", null, `What would help: ${remedy}`)),
        ),
      ),
    ),
    more,
  );
}

/**
 * @param {AppDetail} detail
 * @param {Route["query"]} query
 */
function requestsCard({ requests, next_request }, query) {
  const waitingFirst = requests.toSorted((a, b) => Math.sign(b.pending) - Math.sign(a.pending));
  const { shown, more } = firstFew(waitingFirst, query, "requests");
  return card(
    "Requests",
    null,
    requests.length === 0
      ? nothing("It has asked for nothing yet.")
      : table(
          ["Name?", "Wants", "Each", "#Running?", "#Pending?", "#Finished?", "#Failed?", "Command"],
          shown.map(({ request, running, pending, finished, failed }) => ({
            key: request.name,
            cells: [
              request.name,
              request.keep === undefined
                ? `${number(request.count ?? 0)}${request.gang ? " as a gang" : ""}`
                : `${number(request.keep)} at a time`,
              [
                amounts(request.resources),
                request.time_limit_seconds !== undefined && ` for ${duration(request.time_limit_seconds)}`,
                Object.entries(request.selector).map(([key, { values }]) => [
                  " ",
                  h("code", null, `${key}=${values.join("|")}`),
                ]),
              ],
              ...[running, pending, finished, failed].map(number),
              request.command
                ? h("div.prose", null, h("code", null, commandLine(request.command.arguments)))
                : faint("none, or not yours to see"),
            ],
          })),
        ),
    next_request > 0 && footnote(`It has more than these ${number(next_request)} requests.`),
    more,
  );
}

/**
 * @param {AppDetail} detail
 * @param {Route["query"]} query
 * @param {Cluster} cluster
 */
const allocationsCard = ({ allocations, next_page }, { state, page, earlier }, cluster) =>
  card(
    "Allocations",
    choices(
      "State",
      [
        ["", "all"],
        ["ALLOCATION_STATE_RUNNING", "running"],
        ["ALLOCATION_STATE_ENDED", "ended"],
      ],
      state ?? "",
      (value) => refine({ state: value, page: "", earlier: "" }),
    ),
    allocations.length === 0
      ? nothing(state || page ? "None here." : "Nothing has been granted to it.")
      : table(
          ["#Id?", "Request?", "#Index", "#Attempt?", "Node", "Resources?", "#Ran for", "State"],
          allocations.map((each) => ({
            key: each.id,
            cells: [
              faint(each.id),
              each.request,
              String(each.index),
              String(each.attempt),
              nodeLink(each.node),
              [amounts(each.resources), each.use && h("div.below", null, useText(each.use))],
              duration((each.ended ?? cluster.time) - each.granted),
              h("div.prose", null, allocationState(each, cluster)),
            ],
          })),
        ),
    tokenPager({ page, earlier }, next_page),
  );

/** @type {View} */
export async function appView({ subject: id, query }) {
  const [detail, { events }] = await Promise.all([
    get("app", { id, state: query.state, page: query.page }),
    get("events", { app: id, last: "20" }),
  ]);
  const { app } = detail;
  return (cluster) => [
    h(
      "div.heading",
      null,
      h("h1", null, app.name),
      appPill(app),
      h(
        "p",
        null,
        `app ${app.id} of `,
        userLink(app.user),
        " in ",
        queueLink(app.queue),
        ` · priority ${app.priority} · submitted ${moment(app.submitted)} `,
        labelTags(app.labels),
      ),
    ),
    h(
      "div.tiles",
      null,
      tile("Running", number(app.running), amounts(app.usage) || "holds nothing"),
      tile("Pending", number(app.pending), "allocations"),
      tile("Finished", number(app.finished), `${number(app.failed)} failed · ${number(app.preempted)} preempted`),
      tile(
        "Wait",
        duration((app.started ?? app.ended ?? cluster.time) - app.submitted),
        app.started !== undefined
          ? "until its first grant"
          : app.ended === undefined
            ? "so far"
            : "and it never started",
      ),
    ),
    endingCard(detail),
    reasonsCard(detail, query),
    factsCard(detail),
    requestsCard(detail, query),
    allocationsCard(detail, query, cluster),
    eventsCard(events, { app: app.id }),
  ];
}
