// Requests to one sandbox's routes. Each may safely be sent twice: cells travel on a link instead.
"use strict";

const { setTimeout: sleep } = require("node:timers/promises");
const { SandboxError, fromProblem, messageOf } = require("./errors.js");
const { newAgent } = require("./proxy.js");

/** @typedef {{ url: string, token: string, socket?: string }} Server */
/** @typedef {Server & { name: string }} Place */
/** @typedef {import("node:http").IncomingMessage} Response */

/** For how long a busy server is tried again. */
const PATIENCE_MS = 60_000;
const CONNECT_MS = 30_000;
const MAX_PROBLEM = 64 << 10;

/**
 * Waits as a busy server asked.
 * @param {number | undefined} seconds
 * @param {number} since when the first try began
 * @param {AbortSignal} [signal]
 * @returns {Promise<boolean>} false if it did not ask, or if that would take too long
 */
async function waitToRetry(seconds, since, signal) {
  if (!seconds || performance.now() + seconds * 1000 - since > PATIENCE_MS) return false;
  await sleep(seconds * 1000 * (1 + Math.random() / 2), undefined, { signal }).catch(() => {});
  signal?.throwIfAborted();
  return true;
}

/**
 * @param {Server} server
 * @param {unknown} cause
 */
function unreachable(server, cause) {
  const why = messageOf(cause);
  const message = server.socket
    ? `The Sandbox's private kern-kernel does not answer (${why}). Close the Sandbox, and open it again.`
    : `The server at ${server.url} does not answer (${why}). Check the url, and that it runs.`;
  return new SandboxError(message, { reason: "unreachable", cause });
}

/**
 * @param {Response} response
 * @param {number} limit
 * @returns {Promise<Buffer | undefined>} undefined if the body is over the limit
 */
async function readBody(response, limit = Infinity) {
  if (Number(response.headers["content-length"]) > limit) return void response.destroy();
  const chunks = [];
  let size = 0;
  try {
    for await (const chunk of response) {
      if ((size += chunk.length) > limit) return undefined;
      chunks.push(chunk);
    }
  } catch (cause) {
    throw new SandboxError(`The answer broke off (${messageOf(cause)}). Try again.`, {
      reason: "unreachable",
      cause,
    });
  }
  return Buffer.concat(chunks, size);
}

/**
 * @param {Server} server
 * @param {Response} response
 */
async function refusal(server, response) {
  try {
    const problem = JSON.parse(String(await readBody(response, MAX_PROBLEM)));
    if (typeof problem.message === "string") return fromProblem(problem);
  } catch {
    // Something other than kern-kernel answered.
  }
  return new SandboxError(
    `${server.url} answered ${response.statusCode} ${response.statusMessage}. ` +
      "Check that it is a kern-kernel server, and that any proxy passes WebSockets on.",
    { reason: "bad_answer" },
  );
}

/**
 * @typedef {object} Request
 * @property {Uint8Array | (() => import("node:stream").Readable)} [body]
 * @property {Record<string, string>} [headers]
 * @property {import("node:http").Agent} [agent] without one, the connection is used once
 * @property {AbortSignal} [signal]
 */

/**
 * @param {Place} place
 * @param {string} method
 * @param {string} route
 * @param {Request} request
 * @returns {Promise<Response>}
 */
function send(place, method, route, { body, headers, agent, signal }) {
  return new Promise((resolve, reject) => {
    const request = protocolOf(place).request(`${place.url}/api/sandboxes/${place.name}${route}`, {
      method,
      socketPath: place.socket,
      agent: agent ?? newAgent(place),
      headers: { authorization: `token ${place.token}`, ...headers },
    });
    const abort = () => request.destroy(signal?.reason);
    signal?.addEventListener("abort", abort);
    request.on("close", () => signal?.removeEventListener("abort", abort));
    request.on("socket", (socket) => {
      if (!socket.connecting) return;
      const timer = setTimeout(() => socket.destroy(new Error("no connection in 30 s")), CONNECT_MS).unref();
      socket.once("connect", () => clearTimeout(timer));
    });
    request.on("response", resolve).on("upgrade", (response, socket, head) => {
      socket.on("error", () => {}).unshift(head);
      resolve(response);
    });
    request.on("error", (/** @type {NodeJS.ErrnoException} */ error) => {
      if (signal?.aborted) return reject(signal.reason);
      // The server may close an idle connection just as it is used again.
      const isStale = request.reusedSocket && (error.code === "ECONNRESET" || error.code === "EPIPE");
      if (isStale) resolve(send(place, method, route, { body, headers, signal }));
      else reject(unreachable(place, error));
    });
    if (typeof body !== "function") return void request.end(body);
    const source = body().on("error", (error) => (reject(error), request.destroy()));
    source.pipe(request.on("close", () => source.destroy()));
  });
}

/**
 * @param {Place} place
 * @param {string} method
 * @param {string} route under the sandbox's own
 * @param {Request} [request]
 * @returns {Promise<Response>} one that succeeded; the caller reads its body, or takes its socket
 */
async function call(place, method, route, request = {}) {
  for (const since = performance.now(); ;) {
    request.signal?.throwIfAborted();
    const response = await send(place, method, route, request);
    const status = response.statusCode ?? 0;
    if (request.headers?.upgrade ? status === 101 : status < 300) return response;
    const error = await refusal(place, response);
    const wait = status === 429 || status === 503 ? Number(response.headers["retry-after"]) : 0;
    if (!(await waitToRetry(wait, since, request.signal))) throw error;
  }
}

/**
 * TLS is loaded only for a server that needs it.
 * @param {Server} server
 */
const protocolOf = (server) =>
  server.url.startsWith("https:") ? require("node:https") : require("node:http");

module.exports = { call, readBody, waitToRetry };
