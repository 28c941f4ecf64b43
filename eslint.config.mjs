import js from "@eslint/js";
import globals from "globals";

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
  { ignores: ["web/ui/**"], languageOptions: { globals: globals.node } },
  { files: ["web/ui/**"], languageOptions: { globals: globals.browser } },
];
