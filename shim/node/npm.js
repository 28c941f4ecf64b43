// Stands in for npm in a box, as a program of its own. shim/PROTOCOL.md describes what it asks the host.
"use strict";

const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { connect } = require("node:net");
const path = require("node:path");
const { createInterface } = require("node:readline");

const INSTALLS = ["install", "i", "in", "add", "ci"];
const LOCAL = /^(?:[./~]|file:)|^[^:]*\.(?:tgz|tar|tar\.gz)$|@(?:file:|\.)/;

/**
 * @typedef {object} Answer
 * @property {string} [stdout]
 * @property {string} [stderr]
 * @property {"done" | "online" | "offline" | "refused"} [verdict]
 * @property {number} [status]
 * @property {string} [message]
 * @property {string[]} [env]
 */

/**
 * @param {string[]} args
 * @returns {number} the real npm's exit status
 */
function npm(args) {
  const { status, error } = spawnSync("npm", args, { stdio: "inherit" });
  if (error) throw new Error(`npm cannot be run (${error.message}); install it beside Node`);
  return status ?? 130;
}

/**
 * @param {string} file
 * @returns {any} its content, or an empty object if it is missing
 */
function readJSON(file) {
  if (!fs.existsSync(file)) return {};
  try {
    return JSON.parse(fs.readFileSync(file, "utf8").replace(/^\uFEFF/, ""));
  } catch (/** @type {any} */ error) {
    throw new Error(`${file} cannot be read: ${error.message}`, { cause: error });
  }
}

/**
 * @param {string[]} words
 * @returns {string[]} what package.json asks for, at the versions in its lock file
 */
function fromManifest(words) {
  const manifest = readJSON("package.json");
  const locked = readJSON("package-lock.json").packages ?? {};
  const omitsDev = /--production|--omit[= ]dev/.test(words.join(" "));
  const wanted = { ...(omitsDev ? {} : manifest.devDependencies), ...manifest.dependencies };
  const asLocked = { ...locked[""]?.devDependencies, ...locked[""]?.dependencies };
  return Object.entries(wanted).map(([name, range]) => {
    const isLocked = asLocked[name] === range && !/[/:]/.test(range);
    return `${name}@${(isLocked && locked[`node_modules/${name}`]?.version) || range || "*"}`;
  });
}

/**
 * @param {string} spec
 * @returns {boolean} whether that package can be imported already, if at an exact version then at that one
 */
function isInstalled(spec) {
  const [, name, version = ""] = /^(@?[^@]+)(?:@(.*))?$/.exec(spec) ?? [];
  if (!name) return false;
  return [".", process.env.KERN_KERNEL_DEPS].some((folder) => {
    const found = readJSON(`${folder}/node_modules/${name}/package.json`).version;
    return found && ["", "*", found].includes(version.replace(/^[\^~]/, ""));
  });
}

/**
 * Shows the host's output, and returns its last answer. Ending this process interrupts the install.
 * @param {object} request
 * @returns {Promise<Answer>}
 */
async function ask(request) {
  const socket = connect(String(process.env._KERN_INSTALL));
  socket.write(`${JSON.stringify(request)}\n`);
  for await (const line of createInterface({ input: socket })) {
    /** @type {Answer} */
    const answer = JSON.parse(line);
    if (answer.stdout) process.stdout.write(answer.stdout);
    if (answer.stderr) process.stderr.write(answer.stderr);
    if (answer.verdict) return answer;
  }
  throw new Error("the host gave no answer; restart the kernel");
}

/**
 * @param {string[]} args
 * @returns {Promise<number>} the exit status
 */
async function installForCell(args) {
  const verb = args.findIndex((word) => !word.startsWith("-"));
  if (!INSTALLS.includes(args[verb]) || args.includes("--help") || args.includes("-h")) return npm(args);
  const words = args.filter((_, index) => index !== verb);
  let specs = words.filter((word, index) => !word.startsWith("-") && !/^--(omit|loglevel)$/.test(words[index - 1]));
  if (specs.length === 0) words.push(...(specs = fromManifest(words)));
  const isLocal = specs.length === 0 || specs.some((spec) => LOCAL.test(spec));
  const answer = await ask({ tool: "npm", words, works_offline: isLocal || specs.every(isInstalled) });
  switch (answer.verdict) {
    case "refused":
      throw new Error(`npm cannot install ${specs.join(", ").slice(0, 200)}: ${answer.message}`);
    case "online":
      for (const entry of answer.env ?? []) {
        const at = entry.indexOf("=");
        process.env[entry.slice(0, at)] ??= entry.slice(at + 1);
      }
      return npm(args);
    case "offline":
      if (isLocal) return npm([...args, "--offline"]);
      console.log("up to date");
  }
  return answer.status ?? 0;
}

/**
 * In the set-up box: runs npm in the current folder, which no cell can write, and moves the packages to .deps.
 * @param {string[]} args
 * @returns {number} the exit status
 */
function installIntoDeps(args) {
  const status = npm(args);
  if (status) return status;
  process.on("SIGINT", () => {}); // it is too late to stop
  const named = Object.keys(readJSON("package.json").dependencies ?? {});
  /** @type {(folder: string) => string[]} */
  const list = (folder) => fs.readdirSync(`node_modules/${folder}`).map((name) => path.join(folder, name));
  for (const name of list("").flatMap((top) => (top[0] === "@" || top === ".bin" ? list(top) : [top]))) {
    const target = `${process.env.KERN_KERNEL_DEPS}/node_modules/${name}`;
    const isKept = fs.existsSync(target) && !named.includes(name) && !name.startsWith(".bin/"); // a peer
    if (isKept || name === ".package-lock.json") continue;
    fs.mkdirSync(path.dirname(target), { recursive: true });
    fs.rmSync(target, { recursive: true, force: true });
    fs.cpSync(`node_modules/${name}`, target, { recursive: true, verbatimSymlinks: true });
  }
  return 0;
}

/**
 * @param {string[]} args
 * @returns {Promise<number>} the exit status
 */
async function main(args) {
  if (process.env._KERN_INSTALL) return installForCell(args);
  return args[0] === "--into-deps" ? installIntoDeps(args.slice(1)) : npm(args);
}

main(process.argv.slice(2)).then(
  (status) => (process.exitCode = status),
  (error) => {
    console.error(`[kern-kernel: ${error.message}]`);
    process.exitCode = 1;
  },
);
