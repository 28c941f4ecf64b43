// Puts the program and its licences in the package. npm runs this for `npm pack`, and to install this folder.
// KERN_KERNEL_DIST names a folder from `make dist`, whose binaries are then taken instead of compiled.
"use strict";

const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { GOARCH, packagedBinary } = require("../src/binary.js");

const PACKAGE = path.join(__dirname, "..");
const ROOT = path.join(PACKAGE, "../..");
const NOTICES = "THIRD-PARTY-NOTICES.txt";

/**
 * @param {string} program
 * @param {string[]} args
 * @param {Record<string, string>} [env]
 */
function run(program, args, env) {
  try {
    const options = { cwd: ROOT, env: { ...process.env, ...env } };
    return execFileSync(program, args, { ...options, stdio: ["ignore", "pipe", "inherit"] });
  } catch (error) {
    if (/** @type {NodeJS.ErrnoException} */ (error).code !== "ENOENT") throw error;
    console.error(
      `Building kern-kernel needs ${program} on PATH. A package built elsewhere with \`make dist\` installs without it.`,
    );
    process.exit(1);
  }
}

/** @param {string} dist */
function take(dist) {
  for (const goarch of Object.values(GOARCH)) {
    const binary = packagedBinary(goarch);
    fs.copyFileSync(path.join(dist, path.basename(binary)), binary);
  }
  fs.copyFileSync(path.join(dist, NOTICES), path.join(PACKAGE, NOTICES));
}

/** @param {string} goarch */
function compile(goarch) {
  // One from an earlier build may be out of date.
  for (const other of Object.values(GOARCH))
    if (other !== goarch) fs.rmSync(packagedBinary(other), { force: true });
  // The same flags as `make dist`.
  const flags = ["-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", packagedBinary(goarch)];
  run("go", ["build", ...flags, "./cmd/kern-kernel"], { CGO_ENABLED: "0", GOOS: "linux", GOARCH: goarch });
  fs.writeFileSync(path.join(PACKAGE, NOTICES), run("python3", ["scripts/notices.py"]));
}

fs.mkdirSync(path.join(PACKAGE, "bin"), { recursive: true });
fs.copyFileSync(path.join(ROOT, "LICENSE"), path.join(PACKAGE, "LICENSE"));
const goarch = process.env.GOARCH || GOARCH[process.arch];
if (process.env.KERN_KERNEL_DIST) take(path.resolve(ROOT, process.env.KERN_KERNEL_DIST));
else if (goarch) compile(goarch);
else console.error(`kern-kernel does not run on ${process.arch}, so this package can only use a server.`);
