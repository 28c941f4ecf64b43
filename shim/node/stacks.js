// Keeps the shim's frames out of `error.stack`, and so out of what a cell logs.
"use strict";

const world = require("./world.js");

/** @param {string} file */
const isOurs = (file) => file.startsWith(`${__dirname}/`);

/**
 * @param {NodeJS.CallSite[]} trace innermost first
 * @returns {NodeJS.CallSite[]} without the shim, or the parts of Node that called it and that it runs cells through
 */
function cellFrames(trace) {
  const sites = Array.from(trace);
  const files = sites.map((site) => site.getScriptNameOrSourceURL() ?? "");
  const outermostUser = files.findLastIndex((file) => file && !file.startsWith("node:") && !isOurs(file));
  if (!files.slice(outermostUser + 1).some(isOurs)) return sites.filter((_, index) => !isOurs(files[index]));
  return sites.filter((_, index) => index <= outermostUser && !isOurs(files[index]));
}

/** Wraps Node's own formatter, which it exposes from 20.12 on. A cell may still set its own. */
function hideOwnFrames() {
  const format = world.Error.prepareStackTrace;
  if (!format) return;
  world.Error.prepareStackTrace = (error, trace) => format(error, cellFrames(trace));
}

module.exports = { hideOwnFrames };
