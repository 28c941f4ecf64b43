// The workspace of the kernel in use, or of the open sandbox. Names come from cells, so they are only ever shown as text.

import { request, requestJSON } from "./api.js";
import { confirmLoss, download, element, formatSize, glyph, iconButton, part } from "./dom.js";

/**
 * @typedef {{path: string, size: number}} FileInfo
 *
 * @typedef {object} FilesHost
 * @property {() => string | undefined} address of the kernel or the sandbox
 * @property {() => Promise<unknown>} connect starts a kernel
 * @property {(name: string, content: Blob) => unknown} open shows a notebook
 */

const maxListed = 500;

/**
 * @param {string | undefined} owner
 * @param {string} path
 */
const fileAddress = (owner, path) => `${owner}/files/${path.split("/").map(encodeURIComponent).join("/")}`;

export class Files {
  /** @type {FileInfo[]} */
  #files = [];
  /** @type {string | undefined} the address of the kernel or the sandbox that has #files */
  #owner;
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
    const owner = this.#host.address();
    if (owner !== this.#owner) this.#show([], owner);
    /** @type {FileInfo[]} */
    const listed = owner ? await requestJSON("GET", fileAddress(owner, "")) : [];
    const files = listed.map(({ path, size }) => ({ path, size }));
    if (owner === this.#host.address() && JSON.stringify(files) !== JSON.stringify(this.#files)) this.#show(files, owner);
  }

  /**
   * @param {FileInfo[]} files
   * @param {string | undefined} owner
   */
  #show(files, owner) {
    this.#files = files;
    this.#owner = owner;
    const rows = files.slice(0, maxListed).map((file) => this.#row(file));
    if (files.length > maxListed) rows.push(element("li", { class: "muted" }, `and ${files.length - maxListed} more`));
    part("files", HTMLElement).replaceChildren(...rows);
    part("no-files", HTMLElement).hidden = files.length > 0;
  }

  /**
   * Writes a file, asking first if it would replace another.
   * @param {string} path
   * @param {BodyInit} content
   * @returns {Promise<boolean>} whether it was written
   */
  async write(path, content) {
    if (!this.#host.address()) await this.#host.connect();
    const address = fileAddress(this.#host.address(), path);
    await this.refresh();
    const exists = this.#files.some((file) => file.path === path);
    if (exists && !(await confirmLoss(`Replace ${path}?`, "The workspace has a file of that name.", "Replace"))) return false;
    await request("PUT", address, content);
    await this.refresh();
    return true;
  }

  /** @param {File[]} files */
  async #upload(files) {
    for (const file of files) await this.write(file.name, file);
  }

  /** @param {FileInfo} file */
  #row({ path, size }) {
    const address = fileAddress(this.#owner, path);
    const read = async () => (await request("GET", address)).blob();
    const remove = async () => {
      if (!(await confirmLoss(`Delete ${path}?`, "This cannot be undone.", "Delete"))) return;
      await request("DELETE", address);
      await this.refresh();
    };
    const row = element("li", { class: "file" }, glyph("file"), element("span", { class: "path", title: path }, path));
    row.append(element("span", { class: "muted" }, formatSize(size)));
    if (path.endsWith(".ipynb")) row.append(iconButton("folder", `Open ${path}`, async () => this.#host.open(path, await read())));
    row.append(
      iconButton("download", `Download ${path}`, async () => download(path.slice(path.lastIndexOf("/") + 1), await read())),
      iconButton("trash", `Delete ${path}`, remove),
    );
    return row;
  }
}
