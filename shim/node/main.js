// The Node shim: runs cells inside a box, and speaks docs/shim-protocol.md on descriptor 3.
"use strict";

const { loadInOwnRealm } = require("./realm.js");

/** @type {typeof import("./kernel.js")} */
const { Kernel } = loadInOwnRealm("./kernel.js", {
  "./awaits.js": require("./awaits.js"),
  "./world.js": require("./world.js"),
});

new Kernel(3).serve();
