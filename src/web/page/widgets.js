// The pieces that the status page and reports are made of.
import { h } from "./dom.js";

export const brand = () => [h("span.logo", null, h("i"), h("i"), h("i")), "fairshare"];

/**
 * @param {string} title
 * @param {Content} aside Controls or a remark, beside the title.
 * @param {...Content} body
 */
export const card = (title, aside, ...body) =>
  h(
    "section.card",
    { key: title, "aria-label": title },
    h("header", null, h("h2", null, title), h("div.aside", null, aside)),
    body,
  );

/**
 * @param {string} label
 * @param {Content} value
 * @param {...Content} detail
 */
export const tile = (label, value, ...detail) =>
  h("div.tile", null, h("div.label", null, label), h("div.value", null, value), h("div.detail", null, detail));

/**
 * @param {string} tone
 * @param {string} text
 */
export const pill = (tone, text) => h("span.pill", { class: tone }, text);

/** @param {...Content} text */
export const nothing = (...text) => h("p.nothing", null, text);

/** @param {...Content} text */
export const footnote = (...text) => h("p.footnote", null, text);

/** @param {...Content} text */
export const faint = (...text) => h("span.faint", null, text);

/** @param {number} part From 0 to 1. */
export const cssPercent = (part) => `${100 * Math.min(Math.max(part || 0, 0), 1)}%`;

/**
 * @param {number} part From 0 to 1.
 * @param {string} [tone]
 */
export const meter = (part, tone) => h("div.meter", { class: tone }, h("i", { style: { width: cssPercent(part) } }));

/**
 * A heading that starts with "#" is of a column of numbers. One that ends in "?" is left out where room is short.
 * @param {string[]} headings
 * @param {{key?: string, cells: Content[]}[]} rows
 */
export function table(headings, rows) {
  const align = headings.map((heading) => ({
    class: [heading.startsWith("#") && "number", heading.endsWith("?") && "spare"].filter(Boolean).join(" "),
  }));
  return h(
    "div.scroll",
    null,
    h(
      "table",
      null,
      h(
        "thead",
        null,
        h(
          "tr",
          null,
          headings.map((heading, at) => h("th", align[at], heading.replace(/^#|\?$/g, ""))),
        ),
      ),
      h(
        "tbody",
        null,
        rows.map(({ key, cells }) =>
          h(
            "tr",
            { key },
            cells.map((cell, at) => h("td", align[at], cell)),
          ),
        ),
      ),
    ),
  );
}

/**
 * Buttons, of which one is pressed.
 * @param {string} label
 * @param {[string, Content][]} options Each value, with what it says.
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export const choices = (label, options, chosen, choose) =>
  h(
    "div.choices",
    { role: "group", "aria-label": label },
    options.map(([value, text]) =>
      h("button", { key: value, "aria-pressed": String(value === chosen), onclick: () => choose(value) }, text),
    ),
  );

/**
 * @param {string} label
 * @param {string | undefined} value
 * @param {(value: string) => void} change
 */
export const searchBox = (label, value, change) =>
  h("input.search", {
    key: label,
    type: "search",
    value,
    placeholder: label,
    "aria-label": label,
    maxlength: 253,
    spellcheck: "false",
    oninput: (/** @type {{target: HTMLInputElement}} */ event) => change(event.target.value),
  });
