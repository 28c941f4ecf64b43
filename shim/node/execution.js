// The life of one cell, from `execute` to `done`.
"use strict";

const { closeSync } = require("node:fs");
const { isPromise } = require("node:util").types;
const { Script } = require("node:vm");
const { hold, holdEach, settle } = require("./awaits.js");
const bundles = require("./bundle.js");
const { Type, encode, toJSON } = require("./frames.js");
const { Exit, nameScript } = require("./globals.js");
const { TimerMark } = require("./timers.js");
const world = require("./world.js");

/** @typedef {import("./rewrite.js").Plan} Plan */

// The parser costs more than the rest of a small cell, so these tests send it only the cells that need it.
const MAY_BE_MISREAD = /\bawait\b|^\s*\{|>\s*\(/;
const HAS_STATEMENTS = /\b(?:class|const|do|for|function|if|let|switch|try|var|while|with)\b/;
const HIDES_ASSIGNMENT = /\+\+|--|\/[*/]|[^\0-\x7f]|\\u|[)}\]]\s*[-+*/%&|^<>?]*=(?![=>])/;
const ASSIGNED_NAME = /(?<![\w$.])[\w$]+(?=\s*[-+*/%&|^<>?]*=(?![=>]))/g;
const RUN_OPTIONS = { displayErrors: false };
const UNSETTLED_EXIT_CODE = 13;

const { nextTick } = process;

/** @type {Set<string>} */
const grantedVariables = new Set();

/**
 * Set each variable once, so that a cell can change it afterwards.
 * @param {Record<string, string>} variables
 */
function setGrantedVariables(variables) {
  for (const [name, value] of Object.entries(variables)) {
    if (!grantedVariables.has(name)) process.env[name] = value;
    grantedVariables.add(name);
  }
}

/** @returns {string} where a relative path in an error starts, or "" if that folder has gone */
function currentFolder() {
  try {
    return process.cwd();
  } catch {
    return "";
  }
}

class Execution {
  /** Once true, no more of the cell's own statements run. */
  stopped = false;
  /** Whether it runs as a module of its own. */
  isScript = false;

  #kernel;
  #source;
  #timers = new TimerMark();
  /** @type {Buffer[]} frames that go out with `done` */
  #frames = [];
  /** @type {Record<string, unknown>} */
  #outcome = {};
  /** @type {Error | undefined} */
  #interruption;
  /** @type {string | undefined} */
  #hint;

  /**
   * @param {InstanceType<typeof import("./kernel.js").Kernel>} kernel
   * @param {import("./frames.js").Frame} request
   */
  constructor(kernel, { id, fields, text }) {
    this.#kernel = kernel;
    this.id = id;
    this.options = fields;
    this.#source = kernel.history.add(
      text,
      fields.count ?? 0,
      Boolean(fields.store_history && !fields.silent),
    );
  }

  start() {
    if (this.#kernel.interruptedID === this.id) return this.interrupt();
    if (this.options.last) this.#endWithProcess();
    if (this.options.closing) return this.#close();
    try {
      let { code } = this.#source;
      const { file, env } = this.options;
      if (env) setGrantedVariables(env);
      if (file) nameScript(this.#kernel.modules, file);
      if (this.options.script) this.#source.file = file;
      if (code.includes("npm ")) code = require("./escapes.js").runLeadingCommands(code);
      this.#kernel.modules.prepare(code);
      // In a module, `var` would hide a parameter that an earlier cell has set.
      const hidesGlobals = this.options.count > 1 && /\bvar\b/.test(code);
      const onValue = this.options.only_rich ? undefined : this.#sendScriptValue.bind(this);
      const main =
        this.options.script && !hidesGlobals && require("./script.js").loadScript(code, file, onValue);
      if (main) return this.#runScript(main);
      const plan = () => require("./rewrite.js").planCell(code, this.#source.name);
      const script = this.#compileAsIs(code);
      if (script) {
        const value = script.runInThisContext(RUN_OPTIONS);
        // A loop or a branch has a value too, which is not to be shown.
        const isShown =
          value === undefined || !this.options.last || !HAS_STATEMENTS.test(code) || plan().hasValue;
        return this.#deliver(isShown ? value : undefined);
      }
      this.#importThenRun(plan(), 0);
    } catch (error) {
      this.fail(error);
    }
  }

  /** @param {() => Promise<unknown> | void} main */
  #runScript(main) {
    this.isScript = true;
    this.#kernel.stopCatchingErrors();
    /** @param {unknown} error goes to the script's own `uncaughtException` listeners first */
    const raise = (error) =>
      nextTick(() => {
        throw error;
      });
    const ended = () => void (this.stopped = true);
    // From the event loop, so that what it throws is uncaught.
    setImmediate(() => {
      this.stopped = true;
      const evaluation = main();
      this.stopped = !evaluation;
      if (evaluation) settle(evaluation, ended, (error) => (ended(), raise(error)));
    });
  }

  /** @param {unknown} value a promise is left alone, since to wait for it would handle its rejection */
  #sendScriptValue(value) {
    if (value === undefined || this.options.silent || isPromise(value) || bundles.isSilent(value)) return;
    const bundle = bundles.serialize(bundles.representNow(value));
    this.#kernel.channel.sendFenced(encode(Type.result, this.id, ["{}", bundle]));
  }

  /** Ends a kernel's process. `node:test` gives its verdict only when the event loop is empty. */
  #close() {
    this.stopped = true;
    if (!(/** @type {any} */ (process).moduleLoadList?.includes("NativeModule test"))) this.#kernel.exit();
  }

  /** Remembers where the cell was when the interrupt came: that is the caller's stack. */
  noteInterrupt() {
    if (!this.#interruption) {
      this.#interruption = new Error("The cell was interrupted. Its variables are kept.");
      this.#interruption.name = "KeyboardInterrupt";
    }
    return this.#interruption;
  }

  /** Ends the cell, which is not on the stack now. */
  interrupt() {
    if (this.stopped && !this.options.last) this.#finish();
    else this.fail(this.noteInterrupt());
  }

  /** @param {unknown} error */
  fail(error) {
    if (this.stopped && !this.options.last) return;
    const kernel = this.#kernel;
    // The same SIGINT that interrupts a cell makes its execSync fail, and that can come first.
    kernel.channel.read(false);
    const interrupted = kernel.interruptedID === this.id;
    if (interrupted) this.#timers.cancelLater();
    this.stopped = true;
    this.#frames = [];
    const exitCode = interrupted ? 1 : (Exit.codeOf(error) ?? 1);
    if (exitCode) this.#report(interrupted ? this.noteInterrupt() : error, exitCode);
    if (this.options.last) kernel.exit(1);
    setImmediate(() => {
      this.#finish();
      // The read above may have taken other frames.
      kernel.advance();
    });
  }

  /**
   * @param {unknown} error
   * @param {number} exitCode
   */
  #report(error, exitCode) {
    // Stands in if describing the error, which may run its getters, has to be interrupted.
    const standIn = { ename: "KeyboardInterrupt", evalue: "", traceback: ["KeyboardInterrupt"] };
    this.#frames = [encode(Type.error, this.id, [toJSON(standIn)])];
    this.#outcome = { error: standIn, exit_code: 1 };
    const described = require("./traceback.js").describeError(error, this.#kernel.history, true);
    if (this.#hint && described.ename === "ReferenceError") {
      described.evalue += `. ${this.#hint}`;
      described.traceback.push(this.#hint);
    }
    this.#frames = [encode(Type.error, this.id, [toJSON(described)])];
    this.#outcome = { error: described, exit_code: exitCode, clues: { dir: currentFolder() } };
  }

  /**
   * @param {string} code
   * @returns {Script | undefined} undefined if the cell has to be parsed
   */
  #compileAsIs(code) {
    if (MAY_BE_MISREAD.test(code)) return undefined;
    // The only cell of a run is never declared over, so V8's own rules serve it.
    if (!this.options.last) {
      if (HAS_STATEMENTS.test(code) || HIDES_ASSIGNMENT.test(code)) return undefined;
      this.#kernel.bindings.expectAssignments(code.match(ASSIGNED_NAME) ?? []);
    }
    try {
      return this.#compile(code, 0);
    } catch {
      return undefined;
    }
  }

  /**
   * @param {string} code
   * @param {number} lineOffset
   */
  #compile(code, lineOffset) {
    const { modules } = this.#kernel;
    // V8's compilation cache is searched linearly among scripts of equal text, hence the comment.
    return new Script(`${code}\n//${this.id}`, {
      filename: this.#source.name,
      lineOffset,
      importModuleDynamically: code.includes("import")
        ? (specifier, _script, attributes) => modules.import(specifier, attributes)
        : undefined,
    });
  }

  /**
   * @param {Plan} plan
   * @param {number} index of the next static import
   */
  #importThenRun(plan, index) {
    const wanted = plan.imports[index];
    if (!wanted) return this.#run(plan);
    const { bindings, modules } = this.#kernel;
    this.#timers.yield();
    settle(
      modules.import(wanted.specifier, wanted.attributes),
      (namespace) => {
        if (this.stopped) return;
        bindings.bindImports(wanted, namespace);
        this.#importThenRun(plan, index + 1);
      },
      (error) =>
        this.fail(require("./traceback.js").locate(error, this.#source.name, wanted.line, wanted.column)),
    );
  }

  /** @param {Plan} plan */
  #run(plan) {
    this.#source.shifts = plan.shifts;
    this.#hint = plan.hint;
    try {
      const body = this.#compile(plan.body, -1);
      const hoisted = plan.hoisted ? this.#compile(plan.hoisted, -1) : undefined;
      this.#kernel.bindings.begin(plan);
      hoisted?.runInThisContext(RUN_OPTIONS);
      const value = body.runInThisContext(RUN_OPTIONS);
      if (!plan.isAsync) return this.#deliver(plan.hasValue ? value : undefined);
      this.#await(value(this.#guard()), (boxed) => this.#deliver(boxed?.value));
    } catch (error) {
      this.fail(error);
    }
  }

  /** What a rewritten `await` calls. */
  #guard() {
    return {
      mark: () => void (this.#timers = new TimerMark()),
      hold: (/** @type {void} */ _marked, /** @type {unknown} */ value) => {
        this.#timers.yield();
        return hold(this, value);
      },
      each: (/** @type {void} */ _marked, /** @type {AsyncIterable<unknown>} */ items) => {
        this.#timers.yield();
        return holdEach(this, items);
      },
    };
  }

  /**
   * @param {unknown} promise
   * @param {(value: any) => void} next
   */
  #await(promise, next) {
    this.#timers.yield();
    settle(
      promise,
      (value) => this.stopped || next(value),
      (error) => this.fail(error),
    );
  }

  /** @param {unknown} value the cell's last value */
  #deliver(value) {
    if (isPromise(value)) return this.#await(value, (settled) => this.#deliver(settled));
    if (value === undefined || this.options.silent || bundles.isSilent(value)) return this.#succeed();
    this.#kernel.bindings.setLastValue(value);
    const bundle = bundles.represent(value);
    if (isPromise(bundle)) this.#await(bundle, (settled) => this.#succeed(bundles.complete(settled, value)));
    else this.#succeed(bundle);
  }

  /** @param {import("./bundle.js").Bundle} [bundle] */
  #succeed(bundle) {
    if (bundle) {
      this.#frames = [encode(Type.result, this.id, ["{}", bundles.serialize(bundle)])];
      this.#source.output = String(bundle["text/plain"]).slice(0, 1000);
    }
    if (this.options.user_expressions)
      this.#outcome.user_expressions = this.#evaluate(this.options.user_expressions);
    this.stopped = true;
    if (this.options.last) {
      if (bundle) this.#kernel.channel.sendFenced(this.#frames.splice(0)[0]);
    } else {
      // The ticks and microtasks that the cell queued run first, so their output is the cell's.
      setImmediate(() => this.#finish());
    }
  }

  /** @param {Record<string, string>} expressions */
  #evaluate(expressions) {
    const entries = Object.entries(expressions).map(([name, expression]) => {
      try {
        const value = new Script(`(${expression}\n)`, { filename: "<expression>" }).runInThisContext(
          RUN_OPTIONS,
        );
        return [
          name,
          { status: "ok", data: JSON.parse(bundles.serialize(bundles.representNow(value))), metadata: {} },
        ];
      } catch (error) {
        return [
          name,
          { status: "error", ...require("./traceback.js").describeError(error, this.#kernel.history, true) },
        ];
      }
    });
    return Object.fromEntries(entries);
  }

  #finish() {
    const kernel = this.#kernel;
    if (kernel.running !== this) return;
    // Its statements may all have run, and a callback that they queued have been stopped.
    if (this.#interruption && !this.#outcome.error) this.#report(this.#interruption, 1);
    const done = encode(Type.done, this.id, [toJSON(this.#outcome)]);
    kernel.bindings.end();
    kernel.tools?.abandon(Boolean(this.#outcome.error));
    kernel.channel.critical = true;
    kernel.running = undefined;
    kernel.channel.send(...this.#frames, done);
  }

  /** Makes the cell end as a script does: when the event loop is empty, and after the `exit` listeners. */
  #endWithProcess() {
    const kernel = this.#kernel;
    const emit = process.emit;
    /** @type {(event: any, ...args: any[]) => any} */
    process.emit = (event, ...args) => {
      if (event === "uncaughtException" && !process.listenerCount(event)) this.fail(args[0]);
      if (event !== "exit") return Reflect.apply(emit, process, [event, ...args]);
      if (!this.stopped && !kernel.exiting) this.#failUnsettled();
      try {
        Reflect.apply(emit, process, [event, process.exitCode ?? 0]);
      } catch (error) {
        this.fail(error);
      }
      return this.#endRun();
    };
    /** @type {any} */ (process).reallyExit = () => this.#endRun();
  }

  #failUnsettled() {
    const error = new world.Error("The cell awaits a promise that nothing is left to settle.");
    this.#report(error, UNSETTLED_EXIT_CODE);
    process.exitCode = UNSETTLED_EXIT_CODE;
  }

  #endRun() {
    this.#outcome.exit_code = Number(process.exitCode ?? 0) & 0xff;
    this.#finish();
    this.#kernel.waitForClose();
    try {
      closeSync(2); // or Node may say there that it waits for a debugger, which is the interrupter
    } finally {
      process.kill(process.pid, "SIGKILL");
    }
  }
}

module.exports = { Execution };
