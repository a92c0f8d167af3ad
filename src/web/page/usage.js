// What was used in a period, and the limits that apply to whoever is signed in.
import { Refusal, get } from "./api.js";
import { h } from "./dom.js";
import { amount, duration, kindName, leadingKind, number } from "./format.js";
import { plot } from "./plot.js";
import { queueLink, refine } from "./route.js";
import { card, choices, faint, nothing, searchBox, table } from "./widgets.js";

const DAY = 86400;
const MOST_ROWS = 500;

/** @param {string} csv */
function download(csv) {
  const href = URL.createObjectURL(new Blob([csv], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "usage.csv" }).click();
  URL.revokeObjectURL(href);
}

/** @param {Answers["usage"]} report */
function dailyPlot({ since, until, days }) {
  const kind = leadingKind(Object.assign({}, ...days.map((day) => day.resource_hours)));
  if (!kind) return null;
  const first = Math.floor(since / DAY);
  const dates = Array.from({ length: Math.ceil(until / DAY) - first }, (_, at) =>
    new Date(1000 * DAY * (first + at)).toISOString().slice(0, 10),
  );
  const hours = new Map(days.map((day) => [day.name, day.resource_hours[kind] ?? 0]));
  return plot({
    title: `${kindName(kind)} hours on each day from ${dates[0]}`,
    xs: dates.map((_, at) => at),
    axis: dates.map((date) => date.slice(8)),
    text: (value) => (value === 0 ? number(0) : `${amount(kind, value)}-h`),
    lines: [
      {
        label: `${kindName(kind)} hours a day`,
        color: "--accent",
        look: "bars",
        values: dates.map((date) => hours.get(date) ?? 0),
      },
    ],
  });
}

/** @param {Answers["usage"]} report */
function reportBody(report) {
  const [headings, ...rows] = report.rows;
  const shown = rows.length > MOST_ROWS ? [...rows.slice(0, MOST_ROWS), ...rows.slice(-1)] : rows;
  return [
    h(
      "p.padded",
      null,
      report.heading,
      rows.length > MOST_ROWS && ` These are the first ${MOST_ROWS} rows; the CSV has all.`,
    ),
    rows.length > 1 && [
      dailyPlot(report),
      table(
        headings.map((heading, at) => (at < report.by.length ? "" : "#") + heading.replaceAll("_", " ")),
        shown.map((cells) => ({ cells })),
      ),
    ],
  ];
}

/** @param {Answers["caller"]} caller */
const limitsCard = ({ name, role, groups, queues, default_queue }) =>
  card(
    "Your queues and limits",
    [`${name}, ${role}`, groups.length > 0 && `, in ${groups.join(", ")}`],
    queues.length === 0
      ? nothing("There is no queue that this token may submit to.")
      : table(
          ["Queue", "#Max time limit", "#Default time limit?", "Limits"],
          queues.slice(0, MOST_ROWS).map(({ path, max_time_limit_seconds, default_time_limit_seconds, limits }) => ({
            key: path,
            cells: [
              [queueLink(path), path === default_queue && faint(" default")],
              ...[max_time_limit_seconds, default_time_limit_seconds].map((seconds) =>
                seconds === undefined ? faint("none") : duration(seconds),
              ),
              h("div.prose", null, limits.join("; ") || faint("none")),
            ],
          })),
        ),
  );

/** @type {View} */
export async function usageView({ query: { month, by, queue, user } }) {
  const [report, caller] = await Promise.all([
    // What is half typed must not take the controls away.
    get("usage", { month, by, queue, user }).catch((error) => {
      if (error instanceof Refusal && error.status === 400) return error;
      throw error;
    }),
    get("caller"),
  ]);
  const monthsAgo = (/** @type {number} */ back) =>
    new Date(Date.UTC(new Date().getUTCFullYear(), new Date().getUTCMonth() - back)).toISOString().slice(0, 7);
  return () => [
    h("h1.unseen", null, "Usage"),
    card(
      "Usage",
      !(report instanceof Refusal) && h("button", { onclick: () => download(report.csv) }, "Download CSV"),
      h(
        "div.controls",
        null,
        choices(
          "Period",
          [
            ["", "last 30 days"],
            [monthsAgo(0), "this month"],
            [monthsAgo(1), "last month"],
          ],
          month ?? "",
          (value) => refine({ month: value }),
        ),
        searchBox("Month, as 2026-12", month, (value) => refine({ month: value })),
        searchBox("By user,queue,label:KEY", by, (value) => refine({ by: value })),
        searchBox("Queue", queue, (value) => refine({ queue: value })),
        searchBox("User", user, (value) => refine({ user: value })),
      ),
      report instanceof Refusal ? nothing(report.message) : reportBody(report),
    ),
    limitsCard(caller),
  ];
}
