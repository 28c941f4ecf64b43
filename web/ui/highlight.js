// Syntax colours for the editor: tokens only, no grammar.

import { element } from "./dom.js";

/** Longer cells are shown plain, so that typing stays quick. */
const maxHighlighted = 50000;

const quoted = String.raw`"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?`;

/**
 * @param {string} comment
 * @param {string} string
 * @param {string} keywords
 */
function grammar(comment, string, keywords) {
  const tokens = {
    magic: String.raw`^(?:%%?|!)[\w.]+`,
    comment,
    string,
    keyword: String.raw`(?<!\.)\b(?:${keywords.split(/\s+/).join("|")})\b`,
    number: String.raw`\b\d[\w.]*`,
    call: String.raw`\b\w+(?=\()`,
  };
  return new RegExp(Object.entries(tokens).map(([name, pattern]) => `(?<${name}>${pattern})`).join("|"), "gm");
}

/** @type {Map<string, RegExp>} */
const grammars = new Map([
  [
    "python",
    grammar(
      "#.*",
      String.raw`(?:\b[rbfuRBFU]{1,2})?(?:"""[^]*?(?:"""|(?![^]))|'''[^]*?(?:'''|(?![^]))|${quoted})`,
      `False None True and as assert async await break class continue def del elif else except finally for from global
       if import in is lambda nonlocal not or pass raise return try while with yield`,
    ),
  ],
  [
    "javascript",
    grammar(
      String.raw`//.*|/\*[^]*?(?:\*/|(?![^]))`,
      String.raw`\x60(?:\\[^]|[^\x60\\])*\x60?|${quoted}`,
      `async await break case catch class const continue default delete do else export extends false finally for from
       function if import in instanceof let new null of return static switch this throw true try typeof undefined var
       while yield`,
    ),
  ],
]);

/**
 * @param {string} code
 * @param {string} language
 */
export function highlight(code, language) {
  const fragment = document.createDocumentFragment();
  const pattern = code.length <= maxHighlighted ? grammars.get(language) : undefined;
  let done = 0;
  for (const match of pattern ? code.matchAll(pattern) : []) {
    const [kind = ""] = Object.entries(match.groups ?? {}).find(([, text]) => text !== undefined) ?? [];
    fragment.append(code.slice(done, match.index), element("span", { class: kind }, match[0]));
    done = match.index + match[0].length;
  }
  fragment.append(code.slice(done));
  return fragment;
}
