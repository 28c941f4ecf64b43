// Runs the `!npm ...` lines that a cell starts with. They are not JavaScript, so no valid cell has one.
"use strict";

const { spawnSync } = require("node:child_process");

const COMMAND = /^\s*[!%](npm\s+[a-z-].*)/;
const SKIPPED = /^\s*(?:\/\/.*)?\r?$/;

/**
 * They run first, so that the cell's `import` statements find what they install.
 * @param {string} code
 * @returns {string} the rest of the cell, on the same lines
 */
function runLeadingCommands(code) {
  const lines = code.split("\n");
  for (const [index, line] of lines.entries()) {
    if (SKIPPED.test(line)) continue;
    const command = COMMAND.exec(line)?.[1];
    if (!command) break;
    const { status, error } = spawnSync(command, { shell: true, stdio: "inherit" });
    if (status !== 0) throw error ?? new Error(`\`${command}\` failed`);
    lines[index] = "";
  }
  return lines.join("\n");
}

module.exports = { runLeadingCommands };
