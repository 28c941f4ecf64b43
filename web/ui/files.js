// The workspace of the kernel in use, of the open sandbox, or else the one that all kernels share.
// Names come from cells, so they are only ever shown as text.

import { messageOf, Refusal, request, requestJSON } from "./api.js";
import { confirmLoss, download, element, formatSize, glyph, iconButton, part, toast } from "./dom.js";
import { refreshPictures } from "./pictures.js";

/**
 * @typedef {{path: string, size: number, modified: string}} FileInfo
 *
 * @typedef {object} Place one workspace
 * @property {string} address below which its files are
 * @property {string} [endsWhen] when its files are deleted, if they do not last
 *
 * @typedef {object} FilesHost
 * @property {() => Place | undefined} place
 * @property {() => string} folder of the notebook
 * @property {() => Promise<unknown>} connect starts a kernel
 * @property {(file: FileInfo, place: Place, content: Blob) => unknown} open shows a notebook
 */

const maxListed = 500;

/**
 * @param {Place} place
 * @param {string} path
 */
const fileAddress = ({ address }, path) => `${address}/files/${path.split("/").map(encodeURIComponent).join("/")}`;

/**
 * @param {Place} place
 * @returns {Promise<FileInfo[]>}
 */
const list = (place) => requestJSON("GET", fileAddress(place, ""));

/**
 * @param {Place} place
 * @param {string} path
 */
const read = async (place, path) => (await request("GET", fileAddress(place, path))).blob();

export class Files {
  /** What is on the screen. */
  #shown = "";
  /** @type {Place | undefined} */
  #place;
  #host;

  /** @param {FilesHost} host */
  constructor(host) {
    this.#host = host;
    const picker = part("upload-file", HTMLInputElement);
    part("upload", HTMLElement).addEventListener("click", () => picker.click());
    picker.addEventListener("change", () => {
      void this.#upload([...(picker.files ?? [])]);
      picker.value = "";
    });
    const zone = part("workspace", HTMLElement);
    zone.addEventListener("dragover", (event) => {
      event.preventDefault();
      zone.classList.add("dropping");
    });
    zone.addEventListener("dragleave", () => zone.classList.remove("dropping"));
    zone.addEventListener("drop", (event) => {
      event.preventDefault();
      zone.classList.remove("dropping");
      void this.#upload([...(event.dataTransfer?.files ?? [])]);
    });
  }

  async refresh() {
    const place = this.#host.place();
    if (place?.address !== this.#place?.address) this.#show([], place);
    const files = place ? await list(place) : [];
    if (place?.address !== this.#host.place()?.address) return;
    this.#show(files, place);
    if (place) refreshPictures(this.#host.folder(), files, (path) => read(place, path));
  }

  /**
   * @param {FileInfo[]} files
   * @param {Place | undefined} place
   */
  #show(files, place) {
    const shown = JSON.stringify([place, files.length, files.slice(0, maxListed).map(({ path, size }) => [path, size])]);
    if (shown === this.#shown) return;
    this.#shown = shown;
    this.#place = place;
    const rows = place ? files.slice(0, maxListed).map((file) => this.#row(file, place)) : [];
    if (files.length > maxListed) rows.push(element("li", { class: "muted" }, `and ${files.length - maxListed} more`));
    part("files", HTMLElement).replaceChildren(...rows);
    part("no-files", HTMLElement).hidden = files.length > 0;
    const note = `These files are deleted when ${place?.endsWhen}. Download what you want to keep.`;
    Object.assign(part("temporary", HTMLElement), { hidden: !place?.endsWhen, textContent: note });
  }

  /** Gives the workspace, after starting a kernel if there is none without one. */
  async ensurePlace() {
    if (!this.#host.place()) await this.#host.connect();
    const place = this.#host.place();
    if (!place) throw new Error("The kernel has stopped.");
    return place;
  }

  /**
   * Writes a file, asking first if it would replace one that the caller has not seen.
   * @param {Place} place
   * @param {string} path
   * @param {BodyInit} content
   * @param {string} [seen] when the file that the caller read or wrote was modified
   * @returns {Promise<FileInfo | undefined>} the file, if it was written
   */
  async write(place, path, content, seen) {
    // Such a path is not in the list under that name, so it would replace a file with no question.
    if (path.split("/").some((name) => ["", ".", ".."].includes(name))) throw new Error('Write its name as folder/name, with no "." or ".." and no extra slash.');
    const find = async () => (await list(place)).find((file) => file.path === path);
    const there = await find();
    const why = seen ? "It has changed since this page opened or saved it." : "The workspace has a file of that name.";
    if (there && there.modified !== seen && !(await confirmLoss(`Replace ${path}?`, why, "Replace"))) return undefined;
    await request("PUT", fileAddress(place, path), content);
    const [written] = await Promise.all([find(), this.refresh()]);
    return written ?? { path, size: 0, modified: "" };
  }

  /**
   * Tries every file, and names each that was not written.
   * @param {File[]} files
   */
  async #upload(files) {
    if (files.length === 0) return;
    const place = await this.ensurePlace();
    const failures = [];
    for (const file of files) {
      try {
        await file.stream().getReader().read();
      } catch {
        failures.push(`${file.name}: It is a folder, or cannot be read.`);
        continue;
      }
      try {
        await this.write(place, file.name, file);
      } catch (error) {
        // A browser may hide a refusal that comes before it has sent the whole file.
        failures.push(`${file.name}: ${error instanceof Refusal ? messageOf(error) : "The server broke off, or does not answer. The file may be too large."}`);
      }
    }
    if (failures.length > 0) toast([`Not uploaded (${failures.length} of ${files.length}):`, ...failures].join("\n"), true);
  }

  /**
   * @param {FileInfo} file
   * @param {Place} place
   */
  #row({ path, size }, place) {
    const address = fileAddress(place, path);
    const open = async () => {
      const file = (await list(place)).find((now) => now.path === path) ?? { path, size, modified: "" };
      await this.#host.open(file, place, await read(place, path));
    };
    const remove = async () => {
      if (!(await confirmLoss(`Delete ${path}?`, "This cannot be undone.", "Delete"))) return;
      await request("DELETE", address);
      await this.refresh();
    };
    const row = element("li", { class: "file" }, glyph("file"), element("span", { class: "path", title: path }, path));
    row.append(element("span", { class: "muted" }, formatSize(size)));
    if (path.endsWith(".ipynb")) row.append(iconButton("folder", `Open ${path}`, open));
    row.append(
      iconButton("download", `Download ${path}`, async () => download(path.slice(path.lastIndexOf("/") + 1), await read(place, path))),
      iconButton("trash", `Delete ${path}`, remove),
    );
    return row;
  }
}
