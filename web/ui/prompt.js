// The question that a cell asks with input(), and the line for its answer.

import { element } from "./dom.js";

let gestures = 0;

/** @param {Event} event */
function count(event) {
  if (!(event instanceof KeyboardEvent && ["Shift", "Control", "Alt", "Meta"].includes(event.key))) gestures++;
}
for (const type of ["keydown", "pointerdown", "input"]) addEventListener(type, count, { capture: true });

/** How often the user has typed or clicked. A click in an output's frame shows only as a loss of focus. */
export const countGestures = () => gestures;
addEventListener("blur", () => document.activeElement instanceof HTMLIFrameElement && gestures++);

/**
 * @param {{prompt: string, password: boolean}} request
 * @param {(value: string, echo: string) => void} answer gets the line, and the text that records it
 */
export function promptFor({ prompt, password }, answer) {
  const input = element("input", { type: password ? "password" : "text", autocomplete: "off", "aria-label": prompt || "Input" });
  /** @type {Element | null} */
  let returnTo = null;
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    const next = returnTo ?? input.closest(".cell");
    answer(input.value, `${prompt}${password ? "········" : input.value}\n`);
    if (next instanceof HTMLElement) next.focus();
  });
  const focus = () => {
    returnTo = document.activeElement;
    input.focus();
  };
  return { node: element("label", { class: "prompt" }, prompt, input), focus };
}
