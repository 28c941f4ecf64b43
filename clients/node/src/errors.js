// What the library throws. A cell that fails is a result, never an error.
"use strict";

/**
 * A refusal as the server sends it.
 * @typedef {object} Problem
 * @property {string} message
 * @property {string} [reason]
 * @property {string} [option] the option whose name the message reads on from
 * @property {number} [retry_after] in seconds; nothing was started, so the request may be sent again
 */

class SandboxError extends Error {
  /**
   * @param {string} [message]
   * @param {{ reason?: string, cause?: unknown }} [options]
   */
  constructor(message, options) {
    super(message, options);
    this.reason = options?.reason;
  }
}
SandboxError.prototype.name = "SandboxError";

class MountRefused extends SandboxError {}
MountRefused.prototype.name = "MountRefused";

/** @param {string} name */
const camelCase = (name) => name.replace(/_([a-z])/g, (_, letter) => letter.toUpperCase());

const OPTION_NAMES =
  /(?<=^|\s)(?:timeout_s|memory_mb|workspace_max_bytes|max_output_bytes|require_limits|egress_allow|deps_readonly)\b/g;

/** @param {string} message of the server's, which spells options as Python does */
const respell = (message) => message.replace(OPTION_NAMES, camelCase);

/** @param {string} text a cell's output, of which only kern-kernel's notes are changed */
const respellNotes = (text) => text.replace(/\[(?:kern-kernel: |the output passed )[^\]]*/g, respell);

/** @param {Problem} problem */
function fromProblem({ message, reason, option }) {
  const Kind = reason === "mount_refused" ? MountRefused : SandboxError;
  return new Kind(respell(option ? `${camelCase(option)} ${message}` : message), { reason });
}

/** @param {unknown} error */
const messageOf = (error) => (error instanceof Error ? error.message || String(error) : String(error));

/** @param {string} message */
const warn = (message) => process.emitWarning(message, "SandboxWarning");

const closedError = () => new SandboxError("The Sandbox was closed.", { reason: "closed" });

module.exports = { MountRefused, SandboxError, closedError, fromProblem, messageOf, respell, respellNotes, warn };
