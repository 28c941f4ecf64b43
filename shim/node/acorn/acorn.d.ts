// Keeps the type checker out of acorn.js. The shim extends parts that acorn's own types omit.
declare const acorn: any;
export = acorn;
