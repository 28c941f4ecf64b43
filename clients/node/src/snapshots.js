// Snapshots. kern-sandbox's calls are synchronous, so for those this file also runs as a child process.
"use strict";

const { spawnSync } = require("node:child_process");
const { randomBytes } = require("node:crypto");
const fs = require("node:fs");
const { pipeline } = require("node:stream/promises");
const { SandboxError, messageOf, warn } = require("./errors.js");
const { call, readBody } = require("./http.js");
const { checkText } = require("./options.js");

// With no links and no .git, so that a sandbox without a server can restore it too.
const route = "/snapshot?portable";

/** @typedef {import("./http.js").Place} Place */
/** @typedef {"snapshot" | "restore"} Action */

/** False in a bundle, where this file is the caller's own program. */
const IS_OWN_FILE = typeof __filename === "string" && __filename.endsWith("snapshots.js");

/**
 * Replaces the file whole, or not at all.
 * @param {Place} place
 * @param {string} file
 * @returns {Promise<string>} a warning, if there is one
 */
async function save(place, file) {
  const response = await call(place, "GET", route);
  const isSpecial = fs.existsSync(file) && !fs.lstatSync(file).isFile();
  const draft = isSpecial ? file : `${file}.${randomBytes(4).toString("hex")}.part`;
  try {
    await pipeline(response, fs.createWriteStream(draft));
    if (!isSpecial) await fs.promises.rename(draft, file);
  } finally {
    if (!isSpecial) await fs.promises.rm(draft, { force: true });
  }
  const count = Number(response.trailers["kern-left-out"]);
  return count ? `The snapshot leaves out links, special files and .git: ${count} in all.` : "";
}

/**
 * @param {Place} place
 * @param {string} file
 * @returns {Promise<string>} a warning, if there is one
 */
async function load(place, file) {
  await fs.promises.access(file, fs.constants.R_OK);
  const response = await call(place, "PUT", route, { body: () => fs.createReadStream(file) });
  const leftOut = JSON.parse(String(await readBody(response))).left_out ?? [];
  return leftOut.length ? `These were not restored: ${leftOut.slice(0, 10).join(", ")}` : "";
}

/**
 * @param {Action} action
 * @param {Place} place
 * @param {string} file
 * @returns {Promise<{ warning?: string, message?: string, reason?: string }>}
 */
async function attempt(action, place, file) {
  try {
    return { warning: await (action === "snapshot" ? save : load)(place, file) };
  } catch (error) {
    const reason = error instanceof SandboxError ? error.reason : "bad_file";
    return { message: `${action}(${JSON.stringify(file)}) failed: ${messageOf(error)}`, reason };
  }
}

/** @param {Awaited<ReturnType<typeof attempt>>} outcome */
function report({ warning, message, reason }) {
  if (message) throw new SandboxError(message, { reason });
  if (warning) warn(warning);
}

/**
 * @param {Action} action
 * @param {Place} place
 * @param {string} file
 */
async function transfer(action, place, file) {
  report(await attempt(action, place, checkText("A snapshot's path", file)));
}

/**
 * @param {Action} action
 * @param {Place} place
 * @param {string} file
 */
function transferSync(action, place, file) {
  if (!IS_OWN_FILE) throw new SandboxError(`${action}() does not work in a bundle. Use ${action}Async().`);
  const input = JSON.stringify([action, place, checkText("A snapshot's path", file)]);
  // The caller's preloads and debugger are not for the child, but its choice of certificates is.
  const trust = process.env.NODE_OPTIONS?.match(/--use-(?:openssl|system|bundled)-ca/g) ?? [];
  const env = { ...process.env, NODE_OPTIONS: trust.join(" "), ELECTRON_RUN_AS_NODE: "1" };
  const child = spawnSync(process.execPath, [__filename], { input, env, encoding: "utf8" });
  if (child.status === 0) return report(JSON.parse(child.stdout));
  const cause = child.error?.message ?? (child.stderr.trim() || child.signal);
  throw new SandboxError(`${action}() could not run its helper (${cause}). Use ${action}Async().`);
}

if (IS_OWN_FILE && require.main === module) {
  const [action, place, file] = JSON.parse(fs.readFileSync(0, "utf8"));
  attempt(action, place, file).then((outcome) => console.log(JSON.stringify(outcome)));
}

module.exports = { transfer, transferSync };
