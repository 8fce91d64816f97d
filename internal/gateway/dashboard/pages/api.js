// Requests to the gateway that served the page.

/** @typedef {Record<string, string>} Query */

// The gateway's default timeout of 10 s, and a margin. Without a timeout, requests to a hung gateway would
// exhaust the browser's six connections to it.
const defaultTimeoutMs = 12_000;
/** For requests that the gateway allows a minute: a demo action, or the transfer of a large value. */
export const longTimeoutMs = 62_000;

/** The connection failed, or the response did not arrive in time. */
export class NoResponseError extends Error {
  /** @param {string} method */
  constructor(method) {
    super(method === "GET" ? "no answer from the gateway" : "no answer from the gateway, so the outcome is unknown");
  }
}

/**
 * Returns the complete response. Throws a NoResponseError, or an Error with the gateway's message if the
 * status is not OK.
 * @param {string} method
 * @param {string} path
 * @param {Query} query
 * @param {{body?: string | null, timeoutMs?: number}} options
 */
export async function sendRequest(method, path, query = {}, { body = null, timeoutMs = defaultTimeoutMs } = {}) {
  const url = new URL(`${path}?${new URLSearchParams(query)}`, location.href);
  // The page's URL may contain credentials, and fetch rejects such URLs.
  url.username = url.password = "";
  const throwNoResponse = () => {
    throw new NoResponseError(method);
  };
  const response = await fetch(url, { method, body, signal: AbortSignal.timeout(timeoutMs) }).catch(throwNoResponse);
  const bytes = new Uint8Array(await response.arrayBuffer().catch(throwNoResponse));
  if (response.ok) return { headers: response.headers, bytes };
  const isJson = response.headers.get("Content-Type") === "application/json"; // a proxy's error page is not
  throw new Error((isJson && parseJson(bytes).error) || `HTTP status ${response.status}`);
}

/** @param {Uint8Array} bytes */
const parseJson = (bytes) => JSON.parse(new TextDecoder().decode(bytes));

/** @param {string} path @param {Query} query */
const getJson = async (path, query = {}) => parseJson((await sendRequest("GET", path, query)).bytes);

/** @type {() => Promise<import("./types.js").Overview>} */
export const getOverview = () => getJson("ui/overview");

/** @type {(peer: string) => Promise<import("./types.js").Status>} */
export const getStatus = (peer) => getJson("v1/status", { peer, timeout: "3s" });

/** @type {(key: string) => Promise<import("./types.js").Lookup>} */
export const getLookup = (key) => getJson("v1/lookup/", { key });

/** @type {(query: Query) => Promise<import("./types.js").Plan>} */
export const getPlan = (query) => getJson("ui/plan", query);

/**
 * Serializes runs of task. Calls during a run coalesce into one more run, so that a
 * stale response never replaces a newer one.
 * @param {() => Promise<void>} task
 */
export function serializeRuns(task) {
  let [running, pending] = [false, false];
  return async () => {
    pending = true;
    if (running) return;
    running = true;
    try {
      while (pending) {
        pending = false;
        await task();
      }
    } finally {
      running = false;
    }
  };
}
