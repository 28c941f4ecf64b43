// The Node shim: runs cells inside a box, and speaks shim/PROTOCOL.md on descriptor 3.
"use strict";

// These lines must parse on any Node.
if (parseInt(process.versions.node, 10) < 16) {
  console.error("This is Node " + process.versions.node + ", and 18.19 or newer is needed. Give another with --node.");
  process.exit(1);
}

const { loadInOwnRealm } = require("./realm.js");

/** @type {typeof import("./kernel.js")} */
const { Kernel } = loadInOwnRealm("./kernel.js", {
  "./awaits.js": require("./awaits.js"),
  "./world.js": require("./world.js"),
});

new Kernel(3).serve();
