// The only two ways in which markup from a cell or a notebook reaches the screen: a sandboxed frame
// for HTML and charts, and a copy of harmless elements for Markdown.

import { request } from "./api.js";
import { element } from "./dom.js";
import { joinLines } from "./ipynb.js";
import { librarySource, typesetSoon } from "./libraries.js";
import { showPicture } from "./pictures.js";

const maxFrameHeight = 20000;

const proseTags = new Set(
  `a b blockquote br center code dd del details div dl dt em h1 h2 h3 h4 h5 h6 hr i img kbd li mark ol p pre s small
   span strong sub summary sup table tbody td tfoot th thead tr u ul`.split(/\s+/),
);
const proseAttributes = ["align", "alt", "colspan", "height", "rowspan", "start", "title", "width"];
const droppedTags = new Set(["script", "style", "template", "noscript", "iframe", "object", "svg"]);

const frames = () => document.querySelectorAll("iframe");

addEventListener("message", (event) => {
  const frame = [...frames()].find((candidate) => candidate.contentWindow === event.source);
  const height = event.data?.height;
  // A browser does not lay out a frame that has no area, so it could never grow again.
  if (frame && Number.isFinite(height)) frame.style.height = `${Math.max(1, Math.min(height, maxFrameHeight))}px`;
});

/**
 * Shows HTML or a chart in a frame that has no access to this page, its storage or the network.
 * @param {{library?: string, html?: string, chart?: string}} content as lib/frame.js takes it
 */
export function outputFrame(content) {
  const frame = element("iframe", { sandbox: "allow-scripts", src: "frame.html", title: content.library ? "Chart" : "HTML output" });
  // A frame loads again whenever its cell is moved.
  frame.addEventListener("load", async () => {
    const source = content.library && (await librarySource(content.library));
    frame.contentWindow?.postMessage({ theme: document.documentElement.dataset.theme, source, ...content }, "*");
  });
  return frame;
}

/** Tells every frame the page's theme. */
export function themeFrames() {
  for (const frame of frames()) frame.contentWindow?.postMessage({ theme: document.documentElement.dataset.theme }, "*");
}

/**
 * A data URL, unlike a blob's, has no origin even when it is opened in a tab; and an SVG's scripts
 * do not run in an img.
 * @param {string} mime
 * @param {unknown} value as a MIME bundle holds it
 */
export function imageURL(mime, value) {
  const text = joinLines(value);
  return mime === "image/svg+xml" ? `data:${mime},${encodeURIComponent(text.toWellFormed())}` : `data:${mime};base64,${text}`;
}

/**
 * Has the server render Markdown, and copies from the answer only what cannot run or load anything.
 * @param {string} source
 * @param {Record<string, Record<string, unknown>>} [attachments]
 */
export async function renderMarkdown(source, attachments = {}) {
  return renderProse(await (await request("POST", "api/markdown", source)).text(), attachments);
}

/**
 * @param {string} html
 * @param {Record<string, Record<string, unknown>>} [attachments]
 */
export function renderProse(html, attachments = {}) {
  const fragment = document.createDocumentFragment();
  copyProse(new DOMParser().parseFromString(html, "text/html").body, fragment, attachments);
  return fragment;
}

/**
 * @param {Element} from
 * @param {ParentNode} to
 * @param {Record<string, Record<string, unknown>>} attachments
 */
function copyProse(from, to, attachments) {
  for (const node of from.childNodes) {
    if (node instanceof Text) to.append(node.data);
    if (!(node instanceof Element) || droppedTags.has(node.localName)) continue;
    if (!proseTags.has(node.localName)) {
      copyProse(node, to, attachments);
      continue;
    }
    const copy = document.createElement(node.localName);
    for (const name of proseAttributes) {
      const value = node.getAttribute(name);
      if (value !== null) copy.setAttribute(name, value);
    }
    const href = node.getAttribute("href") ?? "";
    if (copy instanceof HTMLAnchorElement && /^(https?|mailto):/i.test(href)) {
      Object.assign(copy, { href, target: "_blank", rel: "noopener noreferrer" });
    }
    if (copy instanceof HTMLImageElement) setImage(copy, node.getAttribute("src") ?? "", attachments);
    copyProse(node, copy, attachments);
    if (node.matches("code.tex")) typesetSoon(copy);
    to.append(copy);
  }
}

/**
 * @param {HTMLImageElement} image
 * @param {string} address
 * @param {Record<string, Record<string, unknown>>} attachments
 */
function setImage(image, address, attachments) {
  if (address.startsWith("data:image/")) image.src = address;
  else if (!URL.canParse(address) && !address.startsWith("//")) showPicture(image, address);
  else if (!address.startsWith("attachment:")) image.alt = `[picture: ${address}]`;
  for (const [name, bundle] of Object.entries(attachments ?? {})) {
    if (address !== `attachment:${name}` && address !== `attachment:${encodeURI(name.toWellFormed())}`) continue;
    const mime = Object.keys(bundle ?? {}).find((type) => type.startsWith("image/"));
    if (mime) image.src = imageURL(mime, bundle[mime]);
  }
}
