// Reads the caller's options. What a box may have is the server's to decide, so those are only passed on.
"use strict";

const { inspect } = require("node:util");
const { SandboxError, messageOf } = require("./errors.js");
const { toJSON } = require("./json.js");

/** @typedef {import("../index").SandboxOptions} SandboxOptions */
/** @typedef {import("../index").PerCallOptions} PerCallOptions */

const FOR_SERVER = /** @type {const} */ ([
  ...["image", "setup", "workspace", "workspaceMaxBytes", "persist", "persistTtlS", "memoryMb", "cpus"],
  ...["pids", "timeoutS", "network", "egressAllow", "mounts", "tmpfs", "profiles", "env", "maxOutputBytes"],
  ...["enforceLimits", "requireLimits", "securityProfile", "apparmor", "capDrop", "depsReadonly", "pycCache"],
  ...["trackFiles", "prewarm", "user", "allow", "rollback", "shell", "engine", "python", "node", "labels"],
  "preload",
]);
const FOR_LIBRARY = /** @type {const} */ (["name", "url", "token", "tools", "onStdout", "onStderr"]);
/** For these, null means no limit. For the rest, it means the default. */
const LIMITS = ["memoryMb", "pids"];
const PER_CALL = ["timeoutS", "onStdout", "onStderr", "signal"];
const NAME = /^[A-Za-z0-9][\w.-]{0,127}$/;

/**
 * @typedef {object} Settings
 * @property {Record<string, unknown>} options for the server, in its spelling
 * @property {Map<string, import("../index").Tool>} tools
 * @property {string} [name]
 * @property {import("./http.js").Server} [server] none for a private one
 * @property {PerCallOptions} callbacks
 */

/**
 * @param {string} name
 * @param {string} wanted
 * @param {unknown} value
 */
function wrong(name, wanted, value) {
  const shown = inspect(value, { depth: 0, maxStringLength: 80, maxArrayLength: 5 });
  return new SandboxError(`${name} must be ${wanted}, not ${shown}.`, { reason: "bad_option" });
}

/** @param {unknown} value */
const isRecord = (value) => Object.prototype.toString.call(value) === "[object Object]";

/** @param {string} name */
const snakeCase = (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/**
 * Refuses any option that is not known.
 * @param {string} caller
 * @param {object} given
 * @param {readonly string[]} known
 */
function checkNames(caller, given, known) {
  if (!isRecord(given)) throw wrong(`The options of ${caller}`, "an object", given);
  /** @param {string} name */
  const letters = (name) => name.replaceAll("_", "").toLowerCase();
  for (const [name, value] of Object.entries(given)) {
    if (known.includes(name) || value === undefined) continue;
    const near = known.find((other) => letters(other).startsWith(letters(name)));
    const fix = near ? `Did you mean ${near}?` : `It takes ${known.join(", ")}.`;
    throw new SandboxError(`${caller} has no option ${name}. ${fix}`, { reason: "bad_option" });
  }
}

/** @param {PerCallOptions} given */
function checkCallbacks({ onStdout, onStderr }) {
  for (const [name, callback] of Object.entries({ onStdout, onStderr }))
    if (callback != null && typeof callback !== "function") throw wrong(name, "a function or null", callback);
}

/**
 * @param {string} caller
 * @param {PerCallOptions} given
 * @param {string[]} known
 */
function checkCall(caller, given, known) {
  checkNames(caller, given, known);
  checkCallbacks(given);
  const { timeoutS, signal } = given;
  if (timeoutS != null && !(Number.isFinite(timeoutS) && timeoutS > 0))
    throw wrong("timeoutS", "a positive number of seconds", timeoutS);
  if (signal != null && !(signal instanceof AbortSignal)) throw wrong("signal", "an AbortSignal", signal);
}

/**
 * @param {string} name
 * @param {unknown} value
 * @returns {string}
 */
function checkText(name, value) {
  if (typeof value !== "string" || value.includes("\0")) throw wrong(name, "a string with no NUL", value);
  return value;
}

/** @param {SandboxOptions} given */
function readServer({ url, token, name }) {
  if (url == null && token == null && name == null) return undefined;
  /** @param {string} message */
  const refusal = (message) => new SandboxError(message, { reason: "bad_option" });
  if (url == null) throw refusal(`${token == null ? "name" : "token"} is for a server. Give its url too, or leave it out.`);
  // Neither value is quoted, since either may hold a secret.
  const address = URL.canParse(String(url)) ? new URL(url) : undefined;
  if (!address || !/^https?:$/.test(address.protocol))
    throw refusal("url must be a server's address, such as http://127.0.0.1:8888.");
  if (address.search || address.hash || address.username || address.password)
    throw refusal("url must have no query, fragment or password. Give the token as the option token.");
  token ??= process.env.KERN_KERNEL_TOKEN;
  if (!token) throw refusal("url needs a token. Give the option token, or set KERN_KERNEL_TOKEN.");
  if (typeof token !== "string" || !/^[ -~]+$/.test(token))
    throw refusal("token must be a string of printable ASCII, with no line break.");
  return { url: address.href.replace(/\/+$/, ""), token };
}

/** @param {SandboxOptions["tools"]} tools */
function readTools(tools) {
  if (tools != null && !isRecord(tools)) throw wrong("tools", "an object of functions, as { search }", tools);
  const entries = Object.entries(tools ?? {});
  for (const [name, tool] of entries)
    if (typeof tool !== "function") throw wrong(`tools.${name}`, "a function", tool);
  return new Map(entries.map(([name, tool]) => [name, tool.bind(tools)]));
}

/** @param {SandboxOptions} given */
function readForServer(given) {
  /** @type {Record<string, unknown>} */
  const options = {};
  for (const name of FOR_SERVER) {
    let value = given[name];
    if (value === undefined || (value === null && !LIMITS.includes(name))) continue;
    if (name === "env" && isRecord(value)) {
      const set = Object.entries(/** @type {object} */ (value)).filter(([, text]) => text !== undefined);
      value = Object.fromEntries(set.map(([key, text]) => [key, String(text)]));
    }
    if (typeof value === "function" || typeof value === "symbol") throw wrong(name, "plain data", value);
    try {
      options[snakeCase(name)] = JSON.parse(toJSON(value));
    } catch (error) {
      throw new SandboxError(`${name} cannot be used: ${messageOf(error)}.`, { reason: "bad_option" });
    }
  }
  return options;
}

/**
 * @param {SandboxOptions} given
 * @returns {Settings}
 */
function readSettings(given) {
  checkNames("Sandbox", given, [...FOR_LIBRARY, ...FOR_SERVER]);
  checkCallbacks(given);
  const name = given.name ?? undefined;
  if (name !== undefined && !(typeof name === "string" && NAME.test(name)))
    throw wrong(
      "name",
      "a letter or a digit, and then up to 127 of those, dots, hyphens or underscores",
      name,
    );
  return {
    options: readForServer(given),
    tools: readTools(given.tools),
    name,
    server: readServer(given),
    callbacks: { onStdout: given.onStdout, onStderr: given.onStderr },
  };
}

module.exports = { FOR_LIBRARY, FOR_SERVER, PER_CALL, checkCall, checkNames, checkText, readSettings, wrong };
