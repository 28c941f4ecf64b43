// Wires the page's parts together, and owns the top bar: the notebook's file and the theme.

import { Refusal, takeToken } from "./api.js";
import { confirmLoss, download, glyph, part, showDialog, toast } from "./dom.js";
import { parseExactly, stringifyExactly } from "./exactjson.js";
import { Files } from "./files.js";
import { newNotebook, readNotebook } from "./ipynb.js";
import { Kernels } from "./kernels.js";
import { Notebook } from "./notebook.js";
import { Sandboxes } from "./sandboxes.js";
import { themeFrames } from "./untrusted.js";

/** @import { NotebookData } from "./ipynb.js" */

const themeKey = "kern-kernel.theme";
const draftKey = "kern-kernel.draft";
const pollInterval = 2000;

const name = part("name", HTMLInputElement);
const unsaved = part("unsaved", HTMLElement);
const systemDark = matchMedia("(prefers-color-scheme: dark)");

/** @type {Notebook} */
const notebook = new Notebook({
  connect: () => kernels.connect(),
  interrupt: () => kernels.interrupt(),
  changed: () => (unsaved.hidden = false),
  ran: () => pollSoon(100),
});
/** @type {Kernels} */
const kernels = new Kernels({
  language: () => notebook.language,
  received: (message, channel) => notebook.receive(message, channel),
  attached: (kernelspec) => {
    if (kernelspec) notebook.useKernel(kernelspec);
    part("open-sandbox", HTMLElement).hidden = !kernels.sandbox;
    part("open-sandbox-name", HTMLElement).textContent = kernels.sandbox?.name ?? "";
    sandboxes.markCurrent();
    pollSoon(0);
  },
});
const files = new Files({ address: () => kernels.address, connect: () => kernels.connect(), open });
const sandboxes = new Sandboxes({ current: () => kernels.sandbox?.name, open: (sandbox) => kernels.openSandbox(sandbox) });

/** Also closes a sandbox that has been deleted. */
async function refreshFiles() {
  const { sandbox } = kernels;
  try {
    await files.refresh();
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 404 && sandbox && sandbox === kernels.sandbox)) return;
    kernels.openSandbox(undefined);
    toast(`The sandbox ${sandbox.name} has been deleted.`, true);
  }
}

/** @type {ReturnType<typeof setTimeout> | undefined} */
let pollTimer;

/** @param {number} delay in milliseconds */
function pollSoon(delay) {
  clearTimeout(pollTimer);
  pollTimer = setTimeout(async () => {
    // A failed poll needs no message of its own: the kernel's state shows "reconnecting".
    if (!document.hidden) await Promise.allSettled([kernels.refresh(), refreshFiles(), sandboxes.refresh()]);
    pollSoon(pollInterval);
  }, delay);
}

async function mayDiscard() {
  return unsaved.hidden || confirmLoss("Discard your changes?", `${name.value} has changes that were not saved.`, "Discard");
}

/**
 * @param {string} fileName
 * @param {NotebookData} data
 */
function show(fileName, data) {
  name.value = fileName;
  notebook.load(data);
  notebook.focus();
  unsaved.hidden = true;
  if (kernels.channel && kernels.language !== notebook.language) kernels.detach();
}

/**
 * @param {string} fileName
 * @param {Blob} content
 */
async function open(fileName, content) {
  let data;
  try {
    data = readNotebook(await content.arrayBuffer());
  } catch (error) {
    throw new Error(`${fileName} cannot be opened: ${error instanceof Error ? error.message : error}`, { cause: error });
  }
  if (await mayDiscard()) show(fileName, data);
}

function savedName() {
  name.value = name.value.trim() || "Untitled";
  if (!name.value.endsWith(".ipynb")) name.value += ".ipynb";
  return name.value;
}

function save() {
  download(savedName().replace(/.*\//, ""), notebook.serialize());
  unsaved.hidden = true;
}

async function store() {
  if (!kernels.address) await kernels.connect();
  if (!(await files.write(savedName(), notebook.serialize()))) return;
  unsaved.hidden = true;
  toast(`${name.value} is in the workspace.`);
}

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(themeKey) ?? (systemDark.matches ? "dark" : "light");
  themeFrames();
}

/** @param {boolean} shown */
function showPanel(shown) {
  part("side", HTMLElement).classList.toggle("open", shown);
  part("menu", HTMLElement).ariaExpanded = String(shown);
}

/** Keeps the notebook over a reload, if it fits in the tab's storage. */
function keepDraft() {
  sessionStorage.removeItem(draftKey);
  try {
    sessionStorage.setItem(draftKey, stringifyExactly({ name: name.value, data: notebook.data, saved: unsaved.hidden }));
  } catch {
    // It is too large; the browser has asked before leaving if it had changes.
  }
}

const picker = part("open-file", HTMLInputElement);

/** @type {Record<string, () => unknown>} */
const actions = {
  new: async () => (await mayDiscard()) && show("Untitled.ipynb", newNotebook()),
  open: () => picker.click(),
  save,
  store,
  help: () => showDialog("keys"),
  theme: () => {
    localStorage.setItem(themeKey, document.documentElement.dataset.theme === "dark" ? "light" : "dark");
    applyTheme();
  },
  menu: () => showPanel(part("menu", HTMLElement).ariaExpanded !== "true"),
  "close-sandbox": () => kernels.openSandbox(undefined),
  "run-all": () => notebook.runAll(),
  interrupt: () => kernels.interrupt(),
  restart: () => kernels.restart(),
  "add-code": () => notebook.add("code").edit(),
  "add-markdown": () => notebook.add("markdown").edit(),
};
for (const [id, action] of Object.entries(actions)) part(id, HTMLElement).addEventListener("click", action);
for (const node of document.querySelectorAll("[data-icon]")) node.prepend(glyph(node.getAttribute("data-icon") ?? ""));

picker.addEventListener("change", () => {
  const file = picker.files?.[0];
  if (file) void open(file.name, file);
  picker.value = "";
});
part("cells", HTMLElement).addEventListener("pointerdown", () => showPanel(false));
systemDark.addEventListener("change", applyTheme);
addEventListener("hashchange", takeToken);
addEventListener("pagehide", keepDraft);
addEventListener("beforeunload", (event) => {
  if (!unsaved.hidden) event.preventDefault();
});
addEventListener("keydown", (event) => {
  if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  save();
});
// Every action's failure ends here, so that none is silent.
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  toast(event.reason?.message ?? String(event.reason), true);
});

applyTheme();
takeToken();
const draft = parseExactly(sessionStorage.getItem(draftKey) ?? "null");
show(draft?.name ?? "Untitled.ipynb", draft?.data ?? newNotebook());
unsaved.hidden = draft?.saved ?? true;
void kernels.load().finally(() => pollSoon(0));
