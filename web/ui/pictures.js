// Pictures that Markdown names by a path in the workspace. Each is read again when its file changes.

/** @import { FileInfo } from "./files.js" */

/** @type {Record<string, string>} */
const types = { png: "png", jpg: "jpeg", jpeg: "jpeg", gif: "gif", webp: "webp", bmp: "bmp", avif: "avif", svg: "svg+xml" };
const maxBytes = 32 << 20;

/** @type {{folder: string, files: FileInfo[], read: (path: string) => Promise<Blob>} | undefined} */
let workspace;
/** @type {Map<string, Promise<string>>} Data URLs by path, since a short text can name a large picture many times. */
const recent = new Map();

/**
 * @param {HTMLImageElement} image
 * @param {string} address relative to the notebook
 */
export function showPicture(image, address) {
  image.dataset.address = address;
  image.alt ||= `[picture: ${address}]`;
  void load(image);
}

/**
 * @param {string} folder of the notebook, empty or with a slash at its end
 * @param {FileInfo[]} files
 * @param {(path: string) => Promise<Blob>} read
 */
export function refreshPictures(folder, files, read) {
  workspace = { folder, files, read };
  recent.clear();
  for (const image of document.images) if (image.dataset.address) void load(image);
}

/** @param {HTMLImageElement} image */
async function load(image) {
  if (!workspace) return;
  const { folder, files, read } = workspace;
  // Cells start at the workspace's root, so what they save is there, wherever the notebook is.
  const paths = [folder, ""].map((from) => resolve(from, image.dataset.address ?? ""));
  const file = paths.map((path) => files.find((candidate) => candidate.path === path)).find(Boolean);
  const type = types[file?.path.split(".").at(-1)?.toLowerCase() ?? ""];
  if (!file || !type || file.size > maxBytes || image.dataset.modified === file.modified) return;
  image.dataset.modified = file.modified;
  const url = recent.get(file.path) ?? read(file.path).then((content) => dataURL(new Blob([content], { type: `image/${type}` })));
  recent.set(file.path, url);
  await url.then(
    (src) => (image.src = src),
    () => delete image.dataset.modified, // the next refresh tries again
  );
}

/**
 * A data URL, unlike a blob's, has no origin even when it is opened in a tab.
 * @param {Blob} content
 * @returns {Promise<string>}
 */
function dataURL(content) {
  const reader = new FileReader();
  reader.readAsDataURL(content);
  return new Promise((resolve, onerror) => Object.assign(reader, { onload: () => resolve(String(reader.result)), onerror }));
}

/**
 * @param {string} folder
 * @param {string} address
 */
function resolve(folder, address) {
  try {
    const base = `file:///${folder.split("/").map(encodeURIComponent).join("/")}`;
    return decodeURIComponent(new URL(address.replace(/^\/workspace\//, "/"), base).pathname.slice(1));
  } catch {
    return address; // it has a % that starts no escape
  }
}
