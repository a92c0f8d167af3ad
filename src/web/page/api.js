// The way to the daemon, and the token for it.

const KEY = "fairshare-token";
const PATIENCE_MS = 6000;

export class Refusal extends Error {
  /**
   * @param {number} status That of HTTP, or 0 if nothing answered.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => localStorage.getItem(KEY) !== null;

/** @param {string | null} token */
export function setToken(token) {
  if (token === null) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, token.trim());
}

/**
 * Without those that are empty.
 * @param {Route["query"]} query
 */
export function queryText(query) {
  const text = String(
    new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : []))),
  );
  return text && `?${text}`;
}

/**
 * @template {keyof Answers} Path
 * @param {Path} path
 * @param {Route["query"]} [query]
 * @param {string} [token]
 * @returns {Promise<Answers[Path]>}
 */
export async function get(path, query = {}, token = localStorage.getItem(KEY) ?? "") {
  if (!/^[!-~]+$/.test(token)) throw new Refusal(401, "that is not a token");
  let response, body;
  try {
    response = await fetch(`api/${path}${queryText(query)}`, {
      headers: { Authorization: `Bearer ${token}` },
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    body = await response.text();
  } catch {
    throw new Refusal(0, "it does not answer");
  }
  if (response.ok) return JSON.parse(body);
  const own = response.headers.get("Content-Type")?.startsWith("text/plain");
  throw new Refusal(response.status, own ? body.trim() : `the answer was HTTP ${response.status}`);
}
