// The private server of a Sandbox that has no url. It ends when this process does, however that happens.
"use strict";

const { spawn, spawnSync } = require("node:child_process");
const { findBinary } = require("./binary.js");
const { SandboxError, fromProblem } = require("./errors.js");

const KILL_AFTER_MS = 30_000;
const LOG_SIZE = 2000;

/**
 * @param {Record<string, unknown>} options
 * @param {boolean} check
 */
function greeting(options, check) {
  const { bun, deno, electron } = process.versions;
  const node = bun || deno || electron ? undefined : process.execPath;
  return `${JSON.stringify({ caller: process.pid, options, node, check })}\n`;
}

/**
 * @param {string} binary
 * @param {string} line its first
 * @param {string} log what it said instead
 * @returns {{ socket: string, token: string }}
 */
function readAnswer(binary, line, log) {
  let answer;
  try {
    answer = JSON.parse(line);
  } catch {
    // Said below.
  }
  if (answer?.error) throw fromProblem(answer.error);
  if (answer) return answer;
  throw new SandboxError(
    `${binary} did not start: ${log.trim() || "it gave no reason"}\n` +
      "It must be as new as this package. KERN_KERNEL_BIN names another.",
    { reason: "no_binary" },
  );
}

/**
 * Throws now what `open` would, as kern-sandbox's constructor does.
 * @param {Record<string, unknown>} options
 */
function checkPrivate(options) {
  const binary = findBinary();
  if (!Object.keys(options).length) return;
  const ended = spawnSync(binary, ["private"], { input: greeting(options, true), encoding: "utf8" });
  readAnswer(binary, ended.stdout ?? "", ended.stderr || String(ended.error ?? ""));
}

class PrivateServer {
  #child;
  #log = "";
  /** @type {Promise<unknown>} */
  #ended;

  /** @param {Record<string, unknown>} options */
  constructor(options) {
    const binary = findBinary();
    // In a session of its own, Ctrl-C reaches only the caller, who decides what it means.
    const child = (this.#child = spawn(binary, ["private"], { detached: true }));
    this.#ended = new Promise((resolve) => {
      child.on("close", resolve).on("error", (error) => resolve((this.#log += error.message)));
    });
    // With no descriptors left, a child has no pipes.
    child.stderr?.setEncoding("utf8").on("data", (text) => (this.#log = (this.#log + text).slice(-LOG_SIZE)));
    child.stdin?.on("error", () => {}).write(greeting(options, false));
    let line = "";
    const answered = new Promise((resolve) => {
      child.stdout?.setEncoding("utf8").on("data", (text) => (line += text).includes("\n") && resolve(line));
    });
    /** @type {Promise<import("./http.js").Server>} */
    this.ready = Promise.race([answered, this.#ended]).then(() => {
      const { socket, token } = readAnswer(binary, line, this.#log);
      for (const part of [child, ...child.stdio]) /** @type {any} */ (part).unref();
      return { url: "http://localhost", socket, token };
    });
  }

  /** Resolves once its boxes and files are gone. */
  async close() {
    this.#child.kill();
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), KILL_AFTER_MS);
    await this.#ended;
    clearTimeout(timer);
    this.#child.stdin?.destroy();
  }
}

module.exports = { PrivateServer, checkPrivate };
