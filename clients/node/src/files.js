// The files of a sandbox.
"use strict";

const { posix } = require("node:path");
const { isAnyArrayBuffer } = require("node:util").types;
const { SandboxError } = require("./errors.js");
const { readBody } = require("./http.js");
const { checkNames, checkText, wrong } = require("./options.js");

/** @typedef {InstanceType<typeof import("./session.js").Session>} Session */

/**
 * @param {string} path
 * @returns {string} its route, which ends with a slash for the workspace itself only
 */
function routeOf(path) {
  const normal = posix.normalize(checkText("A path", path));
  const parts = normal.split("/").filter((part) => part && part !== ".");
  if (posix.isAbsolute(normal) || parts[0] === "..") {
    const message = `The path escapes the workspace: ${JSON.stringify(path)}. Give one that is relative to it.`;
    throw new SandboxError(message, { reason: "bad_path" });
  }
  if (/\p{Surrogate}/u.test(path)) throw wrong("A path", "valid Unicode", path);
  return `/files/${parts.map(encodeURIComponent).join("/")}`;
}

/**
 * @param {Session} session
 * @param {string} path
 * @param {unknown} data
 */
async function writeFile(session, path, data) {
  let bytes;
  if (ArrayBuffer.isView(data)) bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  else if (isAnyArrayBuffer(data)) bytes = new Uint8Array(data);
  else if (["string", "number", "bigint", "boolean"].includes(typeof data)) bytes = Buffer.from(String(data));
  else throw wrong("The data of writeFile()", "a string or bytes", data);
  await readBody(await session.http("PUT", routeOf(path), bytes));
}

/**
 * @param {Session} session
 * @param {string} path
 * @param {{ maxBytes?: number | null }} options
 */
async function readFile(session, path, options) {
  checkNames("readFile()", options, ["maxBytes"]);
  const maxBytes = options.maxBytes ?? Infinity;
  if (!(typeof maxBytes === "number" && maxBytes >= 0))
    throw wrong("maxBytes", "a number of bytes", maxBytes);
  const response = await session.http("GET", routeOf(path));
  if (response.headers["content-type"]?.startsWith("application/json")) {
    response.destroy();
    throw new SandboxError(`${JSON.stringify(path)} is a folder. Use listFiles().`, { reason: "bad_path" });
  }
  const content = await readBody(response, maxBytes);
  if (content) return content;
  throw new SandboxError(`${JSON.stringify(path)} exceeds maxBytes=${maxBytes}.`, { reason: "too_large" });
}

/**
 * @param {Session} session
 * @param {string} folder
 * @returns {Promise<import("../index").FileInfo[]>}
 */
async function listFiles(session, folder) {
  const response = await session.http("GET", routeOf(folder).replace(/\/?$/, "/"));
  /** @type {{ path: string, size: number }[]} */
  const files = JSON.parse(String(await readBody(response)));
  return files.map(({ path, size }) => ({ path, size, change: "created" }));
}

module.exports = { listFiles, readFile, writeFile };
