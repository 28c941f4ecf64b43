// Typesets formulas with KaTeX, which must have been loaded. KaTeX trusts no command that links, loads
// or styles, and bounds the size of a formula and the expansion of its macros.

const delimiters = [
  { left: "$$", right: "$$", display: true },
  { left: "$", right: "$", display: false },
  { left: "\\[", right: "\\]", display: true },
  { left: "\\(", right: "\\)", display: false },
];

/** What one formula defines holds for the later ones, as in Jupyter. */
const macros = { "\\label": "\\@firstoftwo{}{#1}", "\\mbox": "\\text{#1}", "\\require": "\\@firstoftwo{}{#1}" };

/** @type {Set<HTMLElement>} Elements come in no fixed order, so a definition may yet mend these. */
const failed = new Set();

/**
 * Rewrites what Jupyter's MathJax takes and KaTeX does not.
 * @param {string} formula
 */
function translate(formula) {
  return formula
    .replace(/\\(?:re)?newcommand\s*\{?(\\[A-Za-z]+)\}?/g, "\\providecommand{$1}{}\\renewcommand{$1}")
    .replace(/\\begin\{eqnarray\*?\}/g, "\\begin{darray}{rcl}")
    .replace(/\\end\{eqnarray\*?\}/g, "\\end{darray}")
    .replace(/\{multline(\*?)\}/g, "{gather$1}");
}

/**
 * Replaces the formulas in an element's text. One that KaTeX cannot read stays as it was typed.
 * @param {HTMLElement} node
 */
export function typeset(node) {
  const known = Object.keys(macros).length;
  node.removeAttribute("title");
  const names = new Set(node.textContent.match(/(?<=\\begin\{)[A-Za-z]+\*?(?=\})/g));
  const environments = [...names].map((name) => ({ left: `\\begin{${name}}`, right: `\\end{${name}}`, display: true }));
  /** @type {any} */ (window).renderMathInElement(node, {
    delimiters: [...delimiters, ...environments],
    preProcess: translate,
    macros,
    globalGroup: true,
    maxSize: 50,
    strict: false,
    ignoredClasses: ["katex"],
    errorCallback: (/** @type {string} */ _, /** @type {Error} */ error) => {
      node.title = error.message;
      failed.add(node);
    },
  });
  if (Object.keys(macros).length > known) for (const other of [...failed]) if (failed.delete(other)) typeset(other);
}
