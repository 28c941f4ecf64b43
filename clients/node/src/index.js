// The package's entry, for `require` and `import` alike. index.d.ts describes it.
"use strict";

const { version } = require("../package.json");
const { MountRefused, SandboxError } = require("./errors.js");
const { Kernel } = require("./kernel.js");
const { checkCall, wrong } = require("./options.js");
const { ExecutionResult, Result } = require("./results.js");
const { Sandbox } = require("./sandbox.js");

const DEFAULT_TMPFS_MB = 64;

/** @typedef {import("../index").SandboxOptions} SandboxOptions */

/**
 * @template T
 * @param {SandboxOptions | ((sandbox: InstanceType<typeof Sandbox>) => T)} options
 * @param {(sandbox: InstanceType<typeof Sandbox>) => T} [use]
 * @returns {Promise<Awaited<T>>}
 */
async function withSandbox(options, use) {
  if (typeof options === "function") return await withSandbox({}, options);
  if (typeof use !== "function") throw wrong("The last argument of withSandbox()", "a function", use);
  const sandbox = await new Sandbox(options).open();
  try {
    return await use(sandbox);
  } finally {
    await sandbox.close();
  }
}

/**
 * @param {string} code
 * @param {import("../index").RunCodeOptions} [options]
 */
async function runCode(code, options = {}) {
  if (typeof options !== "object" || !options) throw wrong("The options of runCode()", "an object", options);
  const { language, signal, ...rest } = options;
  checkCall("runCode()", { signal }, ["signal"]);
  signal?.throwIfAborted();
  const sandbox = new Sandbox(rest);
  const abort = () => sandbox.close();
  signal?.addEventListener("abort", abort);
  try {
    return await (await sandbox.open()).runCode(code, { language });
  } catch (error) {
    throw signal?.aborted ? signal.reason : error;
  } finally {
    signal?.removeEventListener("abort", abort);
    await sandbox.close();
  }
}

module.exports = {
  DEFAULT_TMPFS_MB,
  ExecutionResult,
  Kernel,
  MountRefused,
  Result,
  Sandbox,
  SandboxError,
  runCode,
  version,
  withSandbox,
};
