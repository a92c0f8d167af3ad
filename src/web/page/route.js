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
