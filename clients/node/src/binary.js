// Finds the kern-kernel program.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { SandboxError } = require("./errors.js");

/** @type {Record<string, string>} */
const GOARCH = { x64: "amd64", arm64: "arm64" };

/** @param {string} goarch */
const packagedBinary = (goarch) => path.join(__dirname, "../bin", `kern-kernel-linux-${goarch}`);

/** @param {string} file */
function isProgram(file) {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}

/** @returns {string} the one that KERN_KERNEL_BIN names, the package's own, or the one on PATH */
function findBinary() {
  /** @param {string} message */
  const missing = (message) => new SandboxError(message, { reason: "no_binary" });
  if (process.platform !== "linux" || !GOARCH[process.arch]) {
    throw missing(
      "A local Sandbox needs Linux on x64 or arm64. Use WSL2 or a VM, or give the url of a kern-kernel server.",
    );
  }
  const named = process.env.KERN_KERNEL_BIN;
  if (named && isProgram(named)) return path.resolve(named);
  if (named) throw missing(`KERN_KERNEL_BIN is ${named}, which is not a program. Correct it, or unset it.`);

  const own = packagedBinary(GOARCH[process.arch]);
  // A relative entry of PATH could lead into a workspace.
  const folders = (process.env.PATH ?? "").split(":").filter((folder) => path.isAbsolute(folder));
  const found = [own, ...folders.map((folder) => path.join(folder, "kern-kernel"))].find(isProgram);
  if (found) return found;
  throw missing(
    `The kern-kernel program is neither at ${own} nor on PATH. Install a package from \`npm pack\` or ` +
      "`make dist`, set KERN_KERNEL_BIN to the program's path, or give the url of a server.",
  );
}

module.exports = { GOARCH, findBinary, packagedBinary };
