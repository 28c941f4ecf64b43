// Runs inside the sandboxed frame that shows one HTML output. The frame has an origin of its own and
// no network, so what it is given may run freely. It is a classic script: a module would need CORS.

addEventListener("message", (event) => {
  if (event.source !== parent) return;
  const { theme, html } = event.data;
  document.documentElement.dataset.theme = theme;
  if (typeof html !== "string") return;
  document.body.replaceChildren(document.createRange().createContextualFragment(html));
  reportHeight();
});

function reportHeight() {
  const root = document.documentElement;
  const scrollbar = root.scrollWidth > root.clientWidth ? innerHeight - root.clientHeight : 0;
  parent.postMessage({ height: Math.ceil(root.getBoundingClientRect().height) + Math.max(scrollbar, 0) }, "*");
}

new ResizeObserver(reportHeight).observe(document.documentElement);
addEventListener("resize", reportHeight);
