import js from "@eslint/js";
import globals from "globals";

const inBrowser = ["web/ui/**", "internal/browserlib/**", "internal/notebook/report/**"];

export default [
  { ignores: [".tools/", "bin/", "dist/", "**/testdata/", "shim/node/acorn/"] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: ["error", "smart"],
      "no-var": "error",
      "prefer-const": "error",
      "no-unused-vars": ["error", { argsIgnorePattern: "^_" }],
    },
  },
  { ignores: inBrowser, languageOptions: { globals: globals.node } },
  { files: inBrowser, languageOptions: { globals: globals.browser } },
];
