// Runs inside the sandboxed frame that shows one output. The frame has an origin of its own and no
// network, so what it is given may run freely. It is a classic script, since a module would need CORS,
// and its block keeps its names from an output's scripts.
//
// The parent posts {theme, source, library, html} or {theme, source, library, chart}, and later {theme}.
// source is the text of the library, and chart is JSON. The frame answers with {height}.

{
  /** In pixels: the height of content that asks for all that there is. */
  const fullHeight = 450;
  /** A longer chart has too many marks to draw as SVG. */
  const maxSVGChart = 500000;

  const root = document.documentElement;
  /** @type {any} */
  const globals = window;
  /** Content that sets colours of its own chose them for a white page. */
  let needsWhite = false;

  /** @type {Record<string, (holder: HTMLElement, chart: string) => Promise<unknown>>} */
  const painters = {
    plotly(holder, chart) {
      const figure = JSON.parse(chart);
      holder.style.height = `${figure.layout?.height ?? fullHeight}px`;
      // The frame may neither download nor upload.
      const fixed = { displaylogo: false, showSendToCloud: false, modeBarButtonsToRemove: ["toImage"] };
      return globals.Plotly.newPlot(holder, { ...figure, config: { responsive: true, ...figure.config, ...fixed } });
    },
    vega(holder, chart) {
      holder.style.width = "100%";
      return globals.vegaEmbed(holder, JSON.parse(chart), { actions: false, renderer: chart.length > maxSVGChart ? "canvas" : "svg" });
    },
  };

  /** @param {string} text */
  const say = (text) => {
    if ([...document.querySelectorAll(".frame-note")].some((note) => note.textContent === text)) return;
    const note = Object.assign(document.createElement("p"), { className: "frame-note", textContent: text });
    note.style.cssText = "margin: 4px 0; font: italic 13px system-ui, sans-serif; opacity: 0.75";
    document.body.prepend(note);
  };

  const reportHeight = () => {
    const scrollbar = root.scrollWidth > root.clientWidth ? innerHeight - root.clientHeight : 0;
    const height = Math.max(root.getBoundingClientRect().height, document.body?.scrollHeight ?? 0);
    parent.postMessage({ height: Math.ceil(height) + Math.max(scrollbar, 0) }, "*");
  };

  /**
   * The frame is as high as its content, so content cannot take its height from the frame.
   * Lengths in % and vh are measured against fullHeight instead.
   * @param {string} html
   */
  const showHTML = (html) => {
    const { body } = document;
    const range = document.createRange();
    const content = range.createContextualFragment(html);
    /** @param {string} css */
    const fixed = (css) => css.replace(/([:\s(,])([\d.]{1,8})[dsl]?vh\b/g, (_, before, share) => `${before}${(share * fullHeight) / 100}px`);
    for (const sheet of content.querySelectorAll("style")) sheet.textContent = fixed(sheet.textContent);
    for (const node of content.querySelectorAll("[style*=vh]")) node.setAttribute("style", fixed(node.getAttribute("style") ?? ""));
    /** @param {string} height */
    const measureIn = (height) => {
      body.style.setProperty("height", height, "important");
      range.selectNodeContents(body);
      return range.getBoundingClientRect().height;
    };
    root.style.setProperty("height", "auto", "important");
    body.style.position = "relative";
    measureIn(`${fullHeight}px`);
    body.replaceChildren(content);
    if (measureIn(`${fullHeight}px`) > measureIn("auto")) measureIn(`${fullHeight}px`);
  };

  addEventListener("message", async (event) => {
    if (event.source !== parent) return;
    const { theme, source, library, html, chart } = event.data;
    needsWhite ||= Boolean(library) || /(color|background|fill|stroke)\s*[:=]|<(svg|canvas)/i.test(html ?? "");
    root.dataset.theme = needsWhite ? "light" : theme;
    root.classList.toggle("on-white", needsWhite && theme === "dark");
    try {
      if (source) globals.eval(source);
      if (typeof html === "string") showHTML(html);
      if (typeof chart === "string") await painters[library]?.(document.body.appendChild(document.createElement("div")), chart);
    } catch (error) {
      say(`This output cannot be drawn: ${error instanceof Error ? error.message : error}`);
    }
    reportHeight();
  });

  addEventListener("securitypolicyviolation", ({ blockedURI }) => {
    const host = URL.parse(blockedURI)?.host;
    if (host) say(`Part of this output is missing, since outputs may not load anything from ${host}.`);
  });

  new ResizeObserver(reportHeight).observe(root);
  addEventListener("resize", reportHeight);
}
