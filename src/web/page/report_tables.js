// The tables of a report.
import { h } from "./dom.js";
import { amounts, counted, deliveredText, duration, number } from "./format.js";
import { card, faint, pill, table } from "./widgets.js";

const ROWS_AT_FIRST = 20;

/** @type {Record<string, Tag | undefined>} */
const VERDICTS = {
  VERDICT_GAINS: pill("running", "gains"),
  VERDICT_LOSES: pill("failed", "loses"),
  VERDICT_SAME: pill("idle", "same"),
};

/**
 * One figure, or "before → after" if there are two that differ.
 * @param {string[]} texts
 */
export const sideBySide = ([first, second = first]) =>
  first === second ? first : [h("span.before", null, `${first} → `), h("span.after", null, second)];

/** @type {[string, (figures: Experience) => string][]} */
const COLUMNS = [
  ["#Apps", (figures) => number(figures.apps)],
  ["#Not started", (figures) => number(figures.not_started)],
  ["#Failed", (figures) => number(figures.failed)],
  ["#Mean wait", (figures) => duration(figures.mean_wait)],
  ["#Longest wait", (figures) => duration(figures.max_wait)],
  ["#Slowdown", (figures) => number(figures.bounded_slowdown)],
  ["#Preempted", (figures) => number(figures.preempted)],
  ["#Mean usage", (figures) => amounts(figures.usage) || "0"],
  ["#Delivered / due", (figures) => deliveredText(figures) || "0"],
];

/**
 * @param {"Queue" | "User"} subject
 * @param {Contrast[]} rows
 * @param {number} sides
 * @param {boolean} all
 * @param {() => void} showAll
 */
export function experienceTable(subject, rows, sides, all, showAll) {
  const apps = (/** @type {Contrast} */ row) => (row.base ?? row.other)?.apps ?? 0;
  // Queues keep the tree's order only while all are on show.
  const ordered = subject === "User" || rows.length > ROWS_AT_FIRST ? rows.toSorted((a, b) => apps(b) - apps(a)) : rows;
  const count = (/** @type {string} */ verdict) => number(rows.filter((row) => row.verdict === verdict).length);
  return (
    rows.length > 0 &&
    card(
      `By ${subject.toLowerCase()}`,
      sides === 2 && `${count("VERDICT_GAINS")} gain · ${count("VERDICT_LOSES")} lose`,
      table(
        [subject, ...COLUMNS.map(([heading]) => heading), ...(sides === 2 ? ["With the other file"] : [])],
        ordered.slice(0, all ? Infinity : ROWS_AT_FIRST).map(({ name, base, other, verdict, because }) => ({
          cells: [
            h("span.name", { title: name }, name),
            ...COLUMNS.map(([, text]) =>
              sideBySide([base, other].flatMap((figures) => (figures ? text(figures) : []))),
            ),
            ...(sides === 2 ? [h("span", { title: because }, VERDICTS[verdict] ?? faint(base ? "gone" : "new"))] : []),
          ],
        })),
      ),
      !all &&
        rows.length > ROWS_AT_FIRST &&
        h(
          "div.pager",
          null,
          faint(`The ${ROWS_AT_FIRST} with the most apps, of ${number(rows.length)}`),
          h("button", { onclick: showAll }, "All"),
        ),
    )
  );
}

/** @param {{run: Run, name: string}[]} sides */
export function remarkCards(sides) {
  const { expectations, left_out } = sides[0].run;
  const notes = [
    ...left_out.map(({ reason, rows }) => `${counted(rows, "row")} left out: ${reason}`),
    ...sides.flatMap(({ run, name }) => run.notes.map((note) => (name ? `${name}: ${note}` : note))),
  ];
  return [
    expectations.length > 0 &&
      card(
        "Expectations",
        null,
        table(
          ["Of", "Expected", "Got", "Met"],
          expectations.map(({ subject, expected, actual, met }) => ({
            cells: [subject, expected, actual, met ? pill("running", "yes") : pill("failed", "no")],
          })),
        ),
      ),
    notes.length > 0 &&
      card(
        "Notes",
        null,
        notes.map((note) => h("p.footnote", null, note)),
      ),
  ];
}
