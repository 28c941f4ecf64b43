// What a call gives back.
"use strict";

const { respell, respellNotes } = require("./errors.js");

/** The method by which Node and Deno kernels ask a value to show itself. */
const DISPLAY = Symbol.for("Jupyter.display");
const NOTE = "[kern-kernel: ";

/** @param {string | undefined} base64 */
const decode = (base64) => (base64 ? Buffer.from(base64, "base64") : null);

/** @param {string} text */
const escapeHTML = (text) => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

/** @param {string} text */
const asBlock = (text) => (text ? `<pre>${escapeHTML(text)}</pre>` : "");

/**
 * A cell made these values, so none is given a chance to run script in the notebook that shows it.
 * @param {Record<string, string>} data
 */
function asHTML(data) {
  /**
   * @param {string} type
   * @param {string} base64
   */
  const image = (type, base64) => `<img src="data:${type};base64,${escapeHTML(base64)}">`;
  const bitmap = ["image/png", "image/jpeg"].find((type) => data[type]);
  if (bitmap) return image(bitmap, data[bitmap]);
  if (data["image/svg+xml"])
    return image("image/svg+xml", Buffer.from(data["image/svg+xml"]).toString("base64"));
  if (!data["text/html"]) return asBlock(data["text/plain"] ?? "");
  return `<iframe sandbox style="width:100%;height:20em;border:0;background:#fff" srcdoc="${escapeHTML(data["text/html"])}"></iframe>`;
}

class Result {
  /** @param {Record<string, string>} [data] */
  constructor(data) {
    this.data = data ?? {};
  }

  get text() {
    return this.data["text/plain"];
  }

  get html() {
    return this.data["text/html"];
  }

  get markdown() {
    return this.data["text/markdown"];
  }

  get svg() {
    return this.data["image/svg+xml"];
  }

  get json() {
    return this.data["application/json"];
  }

  get png() {
    return decode(this.data["image/png"]);
  }

  get jpeg() {
    return decode(this.data["image/jpeg"]);
  }

  formats() {
    return Object.keys(this.data);
  }

  [DISPLAY]() {
    return { "text/plain": this.text ?? this.formats().join(", "), "text/html": asHTML(this.data) };
  }
}

/** @param {string} stderr in which a note runs from a line that starts with NOTE to one that ends with "]" */
function splitStderr(stderr) {
  /** @type {{ code: string[], notes: string[] }} */
  const lines = { code: [], notes: [] };
  let inNote = false;
  for (const line of stderr.split("\n")) {
    inNote ||= line.startsWith(NOTE);
    (inNote ? lines.notes : lines.code).push(line);
    inNote &&= !line.endsWith("]");
  }
  return lines;
}

/** @param {import("../index").SandboxFault | undefined} fault */
const readFault = (fault) => fault && { type: fault.type, message: respell(fault.message) };

class ExecutionResult {
  #digest;

  /** @param {import("../index").ExecutionFields} [fields] */
  constructor(fields = {}) {
    this.stdout = fields.stdout ?? "";
    this.stderr = fields.stderr ?? "";
    this.exitCode = fields.exitCode ?? 0;
    this.durationMs = fields.durationMs ?? 0;
    this.fault = fields.fault ?? null;
    this.files = fields.files ?? [];
    this.truncated = fields.truncated ?? false;
    this.results = fields.results ?? [];
    this.error = fields.error ?? null;
    this.stateLost = fields.stateLost ?? false;
    this.earlierFault = fields.earlierFault ?? null;
    this.#digest = fields.forModel;
  }

  get success() {
    return this.exitCode === 0 && this.fault === null;
  }

  get runtimeNotes() {
    return splitStderr(this.stderr).notes;
  }

  get codeStderr() {
    return splitStderr(this.stderr).code.join("\n");
  }

  forModel() {
    return this.#digest ?? this.stdout + this.stderr;
  }

  [DISPLAY]() {
    const values = this.results.map((result) => asHTML(result.data));
    const parts = [asBlock(this.stdout), ...values, asBlock(this.stderr), asBlock(this.fault?.message ?? "")];
    return { "text/plain": this.forModel(), "text/html": parts.join("") };
  }
}

/** @param {any} answer of the server, which leaves empty fields out */
function readResult(answer) {
  const said = answer.fault?.message ?? "";
  return new ExecutionResult({
    ...answer,
    stderr: answer.stderr && respellNotes(answer.stderr),
    fault: readFault(answer.fault),
    earlierFault: readFault(answer.earlier_fault),
    exitCode: answer.exit_code,
    durationMs: answer.duration_ms,
    results: answer.results?.map((/** @type {Record<string, string>} */ data) => new Result(data)),
    stateLost: answer.state_lost,
    forModel: answer.for_model && respellNotes(answer.for_model.replace(said, respell)),
  });
}

module.exports = { ExecutionResult, Result, readResult };
