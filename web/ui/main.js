// Wires the page's parts together, follows the server, and owns the theme.

import { messageOf, Refusal, request, takeToken } from "./api.js";
import { shortName } from "./card.js";
import { Document } from "./document.js";
import { announce, glyph, onSingleClick, part, showDialog, throttled, toast } from "./dom.js";
import { keepDraft, takeDraft } from "./draft.js";
import { Files } from "./files.js";
import { Kernels } from "./kernels.js";
import { Notebook } from "./notebook.js";
import { Sandboxes } from "./sandboxes.js";
import { themeFrames } from "./untrusted.js";

/** @import { Place } from "./files.js" */

const themeKey = "kern-kernel.theme";
const temporaryLabel = "kern-kernel/temporary";
// In milliseconds.
const pollInterval = 2000;
const pollPatience = 15000;
const draftInterval = 1000;

const systemDark = matchMedia("(prefers-color-scheme: dark)");
/** @type {{keeps_files?: boolean, keeps_sandboxes?: boolean}} */
let server = {};
/** Nothing is kept until the last draft has been read, or it would be replaced with an empty one. */
let restored = false;

/** @param {boolean} leaving */
function keep(leaving) {
  if (restored) keepDraft({ file: file.state, data: notebook.data, notebook: notebook.state, kernels: kernels.state }, leaving);
}
const keepSoon = throttled(() => keep(false), draftInterval);

/** @type {Notebook} */
const notebook = new Notebook({
  connect: () => kernels.connect(),
  kernelspec: () => kernels.kernelspec,
  interrupt: () => kernels.interrupt(),
  changed: () => file.markEdited(),
  ran: () => pollSoon(100),
});
/** @type {Kernels} */
const kernels = new Kernels({
  language: () => notebook.ownLanguage,
  keepsFiles: () => server.keeps_files ?? false,
  received: (message, channel) => notebook.receive(message, channel),
  missed: (channel) => notebook.markGap(channel),
  attached: () => {
    notebook.paint();
    warnOfLanguage();
    part("open-sandbox", HTMLElement).hidden = !kernels.sandbox;
    part("open-sandbox-name", HTMLElement).textContent = kernels.sandbox?.name ?? "";
    sandboxes.markCurrent();
    pollSoon(0);
  },
});
/** @type {Files} */
const files = new Files({
  place,
  folder: () => file.folder,
  connect: () => kernels.connect(),
  open: (info, where, content) => file.open(info.path, content, { place: where, path: info.path, modified: info.modified }),
});
/** @type {Document} */
const file = new Document(notebook, files, {
  changed: keepSoon,
  opened: () => {
    if (!kernels.sandbox && notebook.language !== notebook.ownLanguage) kernels.detach();
    warnOfLanguage();
    keep(false);
    pollSoon(0);
  },
});
const sandboxes = new Sandboxes({ current: () => kernels.sandbox?.name, open: (sandbox) => kernels.openSandbox(sandbox) });

function warnOfLanguage() {
  const { language, ownLanguage, state } = notebook;
  if (!state.namedKernel || language === ownLanguage) return;
  announce(`This notebook is written for ${shortName(ownLanguage)}, but its cells now run in ${shortName(language)}.`);
}

/** @returns {Place | undefined} */
function place() {
  const { address, sandbox } = kernels;
  if (address && sandbox && temporaryLabel in sandbox.labels) return { address, endsWhen: "the program that made this sandbox ends" };
  if (address && sandbox) return server.keeps_sandboxes === false ? { address, endsWhen: "the server stops" } : { address };
  if (server.keeps_files) return { address: "api" };
  return address ? { address, endsWhen: "the kernel stops, as it may once no page is open" } : undefined;
}

/** Also closes a sandbox that has been deleted. */
async function refreshFiles() {
  const { sandbox } = kernels;
  try {
    await files.refresh();
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 404 && sandbox && sandbox === kernels.sandbox)) return;
    kernels.detach();
    announce(`The sandbox ${sandbox.name} has been deleted.`);
  }
}

async function poll() {
  let online = true;
  try {
    server = await (await request("GET", "api/status", undefined, pollPatience)).json();
  } catch {
    online = false; // also when a proxy or a router answers in the server's place
  }
  if (online) await Promise.allSettled([kernels.refresh(), refreshFiles(), sandboxes.refresh()]);
  else sandboxes.showUnknown();
  kernels.setOnline(online);
  part("offline", HTMLElement).hidden = online;
  document.body.classList.toggle("offline", !online);
}

/** @type {ReturnType<typeof setTimeout> | undefined} */
let pollTimer;
let pollDue = Infinity;

/** @param {number} delay in milliseconds */
function pollSoon(delay) {
  if (performance.now() + delay >= pollDue) return;
  pollDue = performance.now() + delay;
  clearTimeout(pollTimer);
  pollTimer = setTimeout(() => {
    pollDue = Infinity;
    pollSoon(pollPatience); // in case this one never ends
    if (!document.hidden) void poll().finally(() => pollSoon(pollInterval));
  }, delay);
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

const picker = part("open-file", HTMLInputElement);

/** @type {Record<string, () => unknown>} */
const actions = {
  new: () => file.openNew(),
  open: () => picker.click(),
  save: () => file.save(),
  store: () => file.store(),
  "close-notice": () => announce(""),
  help: () => showDialog("keys"),
  theme: () => {
    localStorage.setItem(themeKey, document.documentElement.dataset.theme === "dark" ? "light" : "dark");
    applyTheme();
  },
  menu: () => showPanel(part("menu", HTMLElement).ariaExpanded !== "true"),
  "close-sandbox": () => kernels.detach(),
  interrupt: () => kernels.interrupt(),
  restart: () => kernels.restart(),
  "add-code": () => notebook.add("code").edit(),
  "add-markdown": () => notebook.add("markdown").edit(),
};
for (const [id, action] of Object.entries(actions)) part(id, HTMLElement).addEventListener("click", action);
onSingleClick(part("run-all", HTMLElement), () => notebook.runAll());
for (const node of document.querySelectorAll("[data-icon]")) node.prepend(glyph(node.getAttribute("data-icon") ?? ""));

picker.addEventListener("change", () => {
  const picked = picker.files?.[0];
  if (picked) void file.open(picked.name, picked);
  picker.value = "";
});
part("cells", HTMLElement).addEventListener("pointerdown", () => showPanel(false));
systemDark.addEventListener("change", applyTheme);
addEventListener("hashchange", takeToken);
addEventListener("visibilitychange", () => document.hidden || pollSoon(0));
addEventListener("pagehide", () => {
  keep(true);
  restored = false;
});
// A page that the browser has set aside and brings back is live again.
addEventListener("pageshow", (event) => (restored ||= event.persisted));
// A browser waits for this event, but may cut pagehide short on a busy machine.
addEventListener("beforeunload", (event) => {
  keep(true);
  keepSoon(); // in case the page stays
  if (file.state.edited) event.preventDefault();
});
addEventListener("keydown", (event) => {
  if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  void file.save();
});
// Every action's failure ends here, so that none is silent.
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  toast(messageOf(event.reason), true);
});

applyTheme();
takeToken();
const draft = await takeDraft();
file.restore(draft?.file, draft?.data, draft?.notebook);
kernels.restore(draft?.kernels ?? { channels: [] }, (channelAt) => notebook.resume(channelAt));
restored = true;
keep(false);
