// Requests to the endpoint that served the page.

import { field, write } from "./dom.js";

const BASE = new URL("../api/", import.meta.url);
const TIMEOUT = 10_000;

// The tab remembers the token, for each endpoint behind one host by itself.
const token = field("token");
const remember = () => sessionStorage.setItem(BASE.href, token.value);
// Someone may have pasted it while the scripts were loading.
token.value ||= sessionStorage.getItem(BASE.href) ?? "";
token.addEventListener("input", remember);
remember();

export const hasToken = () => token.value.trim() !== "";

/** The endpoint's answer was no. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} path
 * @param {object} [body] Makes it a POST.
 */
export async function request(path, body) {
  const headers = new Headers({ "Content-Type": "application/json" });
  // A header cannot hold every character that can be pasted, and neither can the right token.
  if (hasToken())
    headers.set("Authorization", `Bearer ${token.value.trim().replace(/[^ -~]/g, "?")}`);
  const response = await fetch(new URL(path, BASE), {
    method: body ? "POST" : "GET",
    headers,
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT),
  });
  if (response.ok) return response.json();
  // An error page in HTML is a proxy's, not the endpoint's.
  const isText = response.headers.get("Content-Type")?.startsWith("text/plain");
  throw new Refusal(response.status, isText ? await response.text() : `HTTP ${response.status}`);
}

/** @type {Set<HTMLElement>} The outputs of actions that are under way. */
const pending = new Set();

/**
 * Sends an action, and writes what came of it in `output`, which is beside its control.
 * @param {HTMLElement} output
 * @param {string} path
 * @param {object} body
 * @param {(reply: any) => string} describe
 */
export async function act(output, path, body, describe) {
  if (pending.has(output)) return;
  pending.add(output);
  write(output, "Sending…", "grey");
  try {
    write(output, describe(await request(path, body)), "good");
  } catch (error) {
    write(output, explain(error), "bad");
  }
  pending.delete(output);
  output.scrollIntoView({ block: "nearest" });
  dispatchEvent(new Event("acted"));
}

/** @param {unknown} error */
function explain(error) {
  if (!(error instanceof Refusal) || error.status === 408 || error.status >= 500) {
    return "No answer came, so this may or may not have been done.";
  }
  if (error.status !== 401) return error.message;
  return hasToken() ? "Wrong token." : "This needs the token. Enter it at the top of the page.";
}
