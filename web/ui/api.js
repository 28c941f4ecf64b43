// Requests to the server, and the token that they carry. The token lives in this tab's
// sessionStorage and never in a cookie, so no other page or frame can make the browser send it.

import { part, showDialog } from "./dom.js";

const tokenKey = "kern-kernel.token";
const root = new URL("..", location.href);

/** @type {Promise<void> | undefined} */
let signingIn;

/** A refusal by the server. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The server, or the proxy before it, gave no answer of the server's. */
export class Unreachable extends Error {
  constructor() {
    super("The server does not answer.");
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** Moves a token from the address bar into the tab's storage. */
export function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  sessionStorage.setItem(tokenKey, token);
  history.replaceState(null, "", location.pathname);
  part("sign-in", HTMLDialogElement).close();
}

async function signIn() {
  const input = part("token", HTMLInputElement);
  part("refused", HTMLElement).hidden = !sessionStorage.getItem(tokenKey);
  sessionStorage.removeItem(tokenKey);
  while (!sessionStorage.getItem(tokenKey)) {
    await showDialog("sign-in");
    if (input.validity.valid) sessionStorage.setItem(tokenKey, input.value.trim().replace(/^https?:.*#token=/, ""));
    input.value = "";
  }
  signingIn = undefined;
}

/**
 * Sends a request, asking for the token when the server wants another.
 * @param {string} method
 * @param {string} path relative to the server's root
 * @param {BodyInit} [body]
 * @param {number} [patience] how long an answer may take, in milliseconds
 * @returns {Promise<Response>}
 */
export async function request(method, path, body, patience) {
  for (;;) {
    const token = sessionStorage.getItem(tokenKey);
    if (token) {
      const headers = { Authorization: `token ${token}` };
      const signal = patience ? AbortSignal.timeout(patience) : null;
      const response = await fetch(new URL(path, root), { method, headers, body: body ?? null, signal }).catch(() => {
        throw new Unreachable();
      });
      if (response.ok) return response;
      const problem = await response.json().catch(() => ({ message: `The server answered ${response.status}.` }));
      if (problem.reason === "shutting_down" || (!problem.reason && response.status >= 500)) throw new Unreachable();
      if (problem.reason !== "bad_token") throw new Refusal(response.status, problem.message);
      if (token !== sessionStorage.getItem(tokenKey)) continue;
    }
    await (signingIn ??= signIn());
  }
}

/**
 * @param {string} method
 * @param {string} path
 * @param {unknown} [value] the body
 * @returns {Promise<any>}
 */
export async function requestJSON(method, path, value) {
  return (await request(method, path, value === undefined ? undefined : JSON.stringify(value))).json();
}

/**
 * @param {string} address of a kernel or a sandbox
 * @param {string} sessionId
 * @param {string} lastId of the last message that arrived
 */
export function channelsURL(address, sessionId, lastId) {
  const url = new URL(`${address}/channels`, root);
  url.protocol = url.protocol.replace("http", "ws");
  url.search = new URLSearchParams({ session_id: sessionId, resume_from: lastId, token: sessionStorage.getItem(tokenKey) ?? "" }).toString();
  return url;
}
