// Every view is a URL: #/VIEW/SUBJECT?QUERY.
import { queryText } from "./api.js";
import { h } from "./dom.js";

/** @returns {Route} */
export function currentRoute() {
  const [, view, subject, query] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return {
    view,
    // Unlike decodeURIComponent, this takes a broken escape.
    subject: new URLSearchParams(`s=${subject}`).get("s") ?? "",
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

/**
 * @param {string} view
 * @param {string} [subject]
 * @param {Route["query"]} [query]
 */
export const urlOf = (view, subject = "", query = {}) =>
  `#/${view}${subject && `/${encodeURIComponent(subject)}`}${queryText(query)}`;

/**
 * Changes the view's query, with no new entry in the browser's history.
 * @param {Route["query"]} changes
 */
export function refine(changes) {
  const { view, subject, query } = currentRoute();
  history.replaceState(null, "", urlOf(view, subject, { ...query, ...changes }));
  dispatchEvent(new Event("refine"));
}

/**
 * Shows another page of a list, from its top. The browser's Back returns to this one.
 * @param {Route["query"]} changes
 * @param {Element} button
 */
export function turnPage(changes, button) {
  const { view, subject, query } = currentRoute();
  button.closest(".card")?.scrollIntoView();
  location.hash = urlOf(view, subject, { ...query, ...changes });
}

/**
 * For a list whose pages have tokens. The URL keeps those of the pages before this one.
 * @param {Route["query"]} query
 * @param {string} next
 */
export function tokenPager({ page = "", earlier = "" }, next) {
  const tokens = earlier ? earlier.split(",") : [];
  /** @type {(text: string, to: Route["query"] | "") => Tag} */
  const button = (text, to) =>
    h(
      "button",
      {
        "aria-disabled": String(!to),
        onclick: (/** @type {{currentTarget: Element}} */ event) => to && turnPage(to, event.currentTarget),
      },
      text,
    );
  return (
    (page || next) &&
    h(
      "div.pager",
      null,
      button("Previous", page && { page: tokens.at(-1), earlier: tokens.slice(0, -1).join(",") }),
      button("Next", next && { page: next, earlier: [...tokens, page].filter(Boolean).join(",") }),
    )
  );
}

/**
 * @param {string} href
 * @param {...Content} text
 */
export const link = (href, ...text) => h("a", { href }, text);

/** @param {string} path */
export const queueLink = (path) => link(urlOf("queue", path), path.replace(/^root\./, ""));

/**
 * @param {string} id
 * @param {string} name
 */
export const appLink = (id, name) => h("a.name", { href: urlOf("app", id), title: name }, name);

/** @param {string} name */
export const nodeLink = (name) => link(urlOf("node", name), name);

/** @param {string} user */
export const userLink = (user) => h("a.plain", { href: urlOf("apps", "", { user }) }, user);

/**
 * The filters of the URL that have no control of their own, each with a way to lift it.
 * @param {Route} route
 * @param {string[]} names
 */
export const filterChips = (route, names) =>
  names.map(
    (name) =>
      route.query[name] &&
      h(
        "button.chip",
        { key: name, title: "Remove this filter", onclick: () => refine({ [name]: "", skip: "" }) },
        `${name}: ${route.query[name]} ×`,
      ),
  );
