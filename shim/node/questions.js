// Makes readline's `question` on process.stdin, which is empty, ask the user as `prompt` does.
"use strict";

const readline = require("node:readline");
const world = require("./world.js");

const { nextTick } = process;

/**
 * @param {InstanceType<typeof import("./kernel.js").Kernel>} kernel
 * @param {NodeJS.ReadStream} stdin
 */
function promptForQuestions(kernel, stdin) {
  /**
   * @param {any} prototype of an interface
   * @param {(ask: () => string | null, callback: unknown) => unknown} answer
   */
  function replace(prototype, answer) {
    const original = prototype.question;
    /** @type {(this: any, query: unknown, ...rest: unknown[]) => unknown} */
    function question(query, ...rest) {
      const cell = kernel.running;
      const readsStdin = cell?.isScript && !cell.options.allow_stdin;
      if (this.input !== stdin || readsStdin) return Reflect.apply(original, this, [query, ...rest]);
      stdin.pause(); // or its end would close the interface between two questions
      const ask = () => {
        const line = kernel.ask(String(query), false, "question");
        if (line === null) this.close();
        return line;
      };
      return answer(ask, rest.at(-1));
    }
    prototype.question = Object.assign(question, original);
  }

  replace(readline.Interface.prototype, (ask, callback) => {
    const line = ask();
    if (line !== null && typeof callback === "function") nextTick(callback, line);
  });
  replace(
    readline.promises.Interface.prototype,
    (ask) =>
      new world.Promise((resolve, reject) => {
        const line = ask();
        if (line === null) reject(new world.Error("The input ended before the question was answered."));
        else resolve(line);
      }),
  );
}

module.exports = { promptForQuestions };
