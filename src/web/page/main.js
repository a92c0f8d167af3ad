// The frame of the status page: it signs in, picks the view from the URL, and keeps it up to date.
import { Refusal, get, hasToken, setToken } from "./api.js";
import { appView } from "./app.js";
import { appsView } from "./apps.js";
import { h, render } from "./dom.js";
import { eventsView, preemptionsView } from "./events.js";
import { moment, setKinds } from "./format.js";
import { historyView } from "./history.js";
import { nodeView } from "./node.js";
import { nodesView } from "./nodes.js";
import { overview } from "./overview.js";
import { queueView } from "./queue.js";
import { currentRoute, link, urlOf } from "./route.js";
import { setTheme, theme, themeButton } from "./theme.js";
import { usageView } from "./usage.js";
import { brand, nothing } from "./widgets.js";

const REFRESH_MS = 2000;
const TYPING_MS = 60;
const SLOW_MS = 1000;
const THEME_KEY = "fairshare-theme";

/** @type {Map<string, {view: View, tab: string}>} */
const VIEWS = new Map([
  ["", { view: overview, tab: "Queues" }],
  ["apps", { view: appsView, tab: "Apps" }],
  ["nodes", { view: nodesView, tab: "Nodes" }],
  ["history", { view: historyView, tab: "History" }],
  ["usage", { view: usageView, tab: "Usage" }],
  ["preemptions", { view: preemptionsView, tab: "Preemptions" }],
  ["events", { view: eventsView, tab: "Events" }],
  ["queue", { view: queueView, tab: "Queues" }],
  ["app", { view: appView, tab: "Apps" }],
  ["node", { view: nodeView, tab: "Nodes" }],
]);
const TABS = [...VIEWS].slice(0, 7);

const root = /** @type {HTMLElement} */ (document.getElementById("root"));
/** The last view that could be drawn. It stays on show while the daemon is away. */
let shown = { place: "", time: 0, content: /** @type {Content} */ (null) };
let timer = 0;
let round = 0;

/** @param {Refusal} refusal */
const apology = ({ message }) => `Sorry, ${message}${message.endsWith("?") ? "" : "."}`;

/** @param {string} [complaint] */
function drawSignIn(complaint) {
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    setToken(/** @type {HTMLInputElement} */ (document.getElementById("token")).value);
    refresh();
  };
  shown = { place: "", time: 0, content: null };
  document.title = "Sign in · fairshare";
  render(
    root,
    h(
      "main.sign-in",
      { key: "sign-in" },
      h(
        "form.card",
        { onsubmit },
        h("h1.brand", null, brand()),
        h("label", { for: "token" }, "Token"),
        h("input", {
          id: "token",
          type: "password",
          required: true,
          autocomplete: "current-password",
          placeholder: "fs_…",
        }),
        h("p.complaint", { role: "alert" }, complaint),
        h("button.primary", { type: "submit" }, "Sign in"),
        h("p.faint", null, "This browser keeps it until you sign out. An admin can make one that only reads:"),
        h("code", null, "fairshare token create NAME --role read-only"),
      ),
    ),
  );
  document.getElementById("token")?.focus();
}

function signOut() {
  setToken(null);
  refresh();
}

/**
 * @param {string | undefined} tab
 * @param {Refusal} [trouble]
 */
function drawFrame(tab, trouble) {
  const skip = () => document.querySelector("main")?.focus();
  render(root, [
    h(
      "header.top",
      null,
      h("button.skip", { onclick: skip }, "Skip to the content"),
      h("a.brand", { href: urlOf("") }, brand()),
      h(
        "nav",
        null,
        TABS.map(([name, each]) => h("a", { href: urlOf(name), "aria-current": each.tab === tab && "page" }, each.tab)),
      ),
      h("span.pulse", { class: trouble && "off" }, trouble ? "Away" : "Live"),
      themeButton(),
      h("button.quiet", { onclick: signOut }, "Sign out"),
    ),
    h(
      "div.banner",
      { role: "alert" },
      trouble && [
        h("strong", null, trouble.status === 429 ? "The daemon asks for a pause" : "The daemon is away"),
        `: ${trouble.message}. Still trying.`,
        shown.content && ` What you see is from ${moment(shown.time)}.`,
      ],
    ),
    h("main", { key: shown.place, tabindex: -1, class: trouble && "stale" }, shown.content),
  ]);
}

/**
 * @param {Route} route
 * @returns {Promise<{time: number, content: Content}>}
 */
async function load(route) {
  const view = VIEWS.get(route.view)?.view;
  try {
    if (!view) throw new Refusal(404, "there is no such page");
    const [cluster, draw] = await Promise.all([get("cluster"), view(route)]);
    setKinds(cluster.kinds);
    return { time: cluster.time, content: draw(cluster) };
  } catch (error) {
    if (!(error instanceof Refusal) || ![400, 404].includes(error.status)) throw error;
    const content = h("section.card", null, nothing(apology(error), " ", link(urlOf(""), "Go to the queues")));
    return { time: Date.now() / 1000, content };
  }
}

/** The token of an old link may have been revoked, and must not replace one that works. */
async function takeTokenOfLink() {
  const token = location.hash.slice("#token=".length);
  history.replaceState(null, "", urlOf(""));
  const works = await get("cluster", {}, token).then(
    () => true,
    () => false,
  );
  if (works || !hasToken()) setToken(token);
}

function showSlowness() {
  const pulse = document.querySelector(".pulse:not(.off)");
  if (pulse?.firstChild) pulse.firstChild.nodeValue = "Waiting";
}

async function refresh() {
  const mine = ++round;
  clearTimeout(timer);
  if (location.hash.startsWith("#token=")) await takeTokenOfLink();
  if (!hasToken()) return drawSignIn();
  const route = currentRoute();
  const tab = VIEWS.get(route.view)?.tab;
  const place = urlOf(route.view, route.subject);
  const slowness = setTimeout(showSlowness, SLOW_MS);
  const loaded = await load(route).catch((error) => {
    if (error instanceof Refusal) return error;
    throw error;
  });
  clearTimeout(slowness);
  if (mine !== round) return;
  if (loaded instanceof Refusal && [401, 403].includes(loaded.status)) {
    setToken(null);
    return drawSignIn(apology(loaded));
  }
  const moved = shown.place !== place;
  const focusMoves = moved && !document.activeElement?.closest("nav") && shown.place !== "";
  if (!(loaded instanceof Refusal)) shown = { place, ...loaded };
  else if (moved) shown = { place, time: 0, content: null };
  drawFrame(tab, loaded instanceof Refusal ? loaded : undefined);
  document.title = [route.subject, tab, "fairshare"].filter(Boolean).join(" · ");
  if (focusMoves) document.querySelector("main")?.focus({ preventScroll: true });
  if (moved) scrollTo(0, 0);
  if (!document.hidden) timer = setTimeout(refresh, REFRESH_MS);
}

addEventListener("hashchange", refresh);
addEventListener("refine", () => {
  ++round;
  clearTimeout(timer);
  timer = setTimeout(refresh, TYPING_MS);
});
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && hasToken()) refresh();
});
addEventListener("keydown", (event) => {
  const search = document.querySelector("input.search");
  if (event.key !== "/" || event.target instanceof HTMLInputElement || !(search instanceof HTMLElement)) return;
  event.preventDefault();
  search.focus();
});
setTheme(localStorage.getItem(THEME_KEY) ?? "");
addEventListener("themechange", () => localStorage.setItem(THEME_KEY, theme()));
refresh();
