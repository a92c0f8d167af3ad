// Light or dark: the system's choice, unless the user has made their own.
import { h } from "./dom.js";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

/** "light", "dark", or "" for the system's. */
export const theme = () => document.documentElement.style.colorScheme;

/** @param {string} scheme */
export function setTheme(scheme) {
  document.documentElement.style.colorScheme = scheme;
  dispatchEvent(new Event("themechange"));
}

function toggle() {
  const system = systemIsDark.matches ? "dark" : "light";
  const next = (theme() || system) === "dark" ? "light" : "dark";
  setTheme(next === system ? "" : next);
}

export const themeButton = () =>
  h("button.quiet.theme", { onclick: toggle, title: "Light or dark", "aria-label": "Switch between light and dark" });

systemIsDark.addEventListener("change", () => setTheme(theme()));
