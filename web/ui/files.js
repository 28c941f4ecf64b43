// The workspace of the kernel in use. Names come from cells, so they are only ever shown as text.

import { request, requestJSON } from "./api.js";
import { confirmLoss, download, element, formatSize, glyph, iconButton, part } from "./dom.js";

/**
 * @typedef {{path: string, size: number}} FileInfo
 *
 * @typedef {object} FilesHost
 * @property {() => string | undefined} kernel the id of the kernel in use
 * @property {() => Promise<unknown>} connect starts a kernel if there is none
 * @property {(name: string, content: Blob) => unknown} open shows a notebook
 */

const maxListed = 500;

export class Files {
  /** @type {FileInfo[]} */
  #files = [];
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
    const kernel = this.#host.kernel();
    /** @type {FileInfo[]} */
    const listed = kernel ? await requestJSON("GET", this.#address("")) : [];
    const files = listed.map(({ path, size }) => ({ path, size }));
    if (kernel !== this.#host.kernel() || JSON.stringify(files) === JSON.stringify(this.#files)) return;
    this.#files = files;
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
    await this.#host.connect();
    await this.refresh();
    const exists = this.#files.some((file) => file.path === path);
    if (exists && !(await confirmLoss(`Replace ${path}?`, "The workspace has a file of that name.", "Replace"))) return false;
    await request("PUT", this.#address(path), content);
    await this.refresh();
    return true;
  }

  /** @param {File[]} files */
  async #upload(files) {
    for (const file of files) await this.write(file.name, file);
  }

  /** @param {string} path */
  #address(path) {
    return `api/kernels/${this.#host.kernel()}/files/${path.split("/").map(encodeURIComponent).join("/")}`;
  }

  /** @param {FileInfo} file */
  #row({ path, size }) {
    const read = async () => (await request("GET", this.#address(path))).blob();
    const remove = async () => {
      if (!(await confirmLoss(`Delete ${path}?`, "This cannot be undone.", "Delete"))) return;
      await request("DELETE", this.#address(path));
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
