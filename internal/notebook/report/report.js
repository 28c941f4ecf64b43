// Draws each of a report's charts in a frame that has no origin. Only the frames run the libraries.

const maxFrameHeight = 20000;

/** @param {string} name */
const stored = (name) => document.querySelector(`script[data-library="${name}"]`)?.textContent ?? "";

/** @param {string} name */
function unpack(name) {
  const bytes = Uint8Array.from(atob(stored(name)), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

addEventListener("message", ({ source, data }) => {
  const frame = [...document.querySelectorAll("iframe")].find((candidate) => candidate.contentWindow === source);
  if (frame && Number.isFinite(data?.height)) frame.style.height = `${Math.max(1, Math.min(data.height, maxFrameHeight))}px`;
});

/** @type {Record<string, Promise<string>>} */
const sources = {};
// An end tag cannot be written out inside a script.
const srcdoc = `<!doctype html><html style="overflow-y: hidden"><body style="margin: 0; font: 14px system-ui, sans-serif"><script>${stored("frame.js")}<${"/"}script>`;

for (const place of document.querySelectorAll("script[data-chart]")) {
  const name = place.getAttribute("data-chart") ?? "";
  const frame = Object.assign(document.createElement("iframe"), { sandbox: "allow-scripts", title: "Chart", srcdoc });
  frame.addEventListener("load", async () => {
    const source = await (sources[name] ??= unpack(name));
    frame.contentWindow?.postMessage({ theme: "light", source, library: name.replace(".js", ""), chart: place.textContent }, "*");
  });
  place.parentElement?.replaceChildren(frame);
}
