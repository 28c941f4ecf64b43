package report

import (
	"encoding/base64"
	"fmt"
	"html"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/notebook"
	"github.com/kern-kernel/kern-kernel/internal/pyjson"
)

func (p *page) output(output notebook.Object) {
	switch notebook.Text(output, "output_type") {
	case notebook.Stream:
		class := "stdout"
		if output["name"] == "stderr" {
			class = "stderr"
		}
		p.text(class, notebook.Text(output, "text"))
	case notebook.Error:
		lines := texts(output["traceback"])
		if len(lines) == 0 {
			lines = []string{notebook.Text(output, "ename") + ": " + notebook.Text(output, "evalue")}
		}
		p.text("error", strings.Join(lines, "\n"))
	case notebook.DisplayData, notebook.ExecuteResult:
		p.bundle(notebook.Child(output, "data"), notebook.Child(output, "metadata"))
	}
}

// texts returns the strings of a JSON array.
func texts(value any) (list []string) {
	items, _ := value.([]any)
	for _, item := range items {
		if text, ok := item.(string); ok {
			list = append(list, text)
		}
	}
	return list
}

func (p *page) text(class, text string) {
	// A browser drops the first newline after <pre>, so one is there for it to drop.
	fmt.Fprintf(p, "<pre class=\"output %s\">\n%s</pre>", class, terminalHTML(text))
}

// bundle shows the richest representation that a report can.
func (p *page) bundle(data, metadata notebook.Object) {
	view := notebook.Child(data, notebook.WidgetViewType)
	if p.charts(data, metadata) {
		return
	}
	// A widget that brings a picture or HTML, as matplotlib's does, is better shown by that.
	if data["text/html"] == nil && data["image/png"] == nil && p.widget(notebook.Text(view, "model_id")) {
		return
	}
	rich := p.markup.styledHTML(notebook.Text(data, "text/html"))
	if rich == "" {
		rich = picture(data, metadata)
	}
	if rich == "" {
		rich = p.markup.markdown(notebook.Text(data, "text/markdown"), nil)
	}
	value, hasJSON := data["application/json"]
	plain, latex := notebook.Text(data, "text/plain"), notebook.Text(data, "text/latex")
	switch {
	case rich != "":
		fmt.Fprintf(p, `<div class="output rich">%s</div>`, rich)
	case hasJSON:
		p.text("result", string(pyjson.Indent(nil, value)))
	case latex != "" && !p.noScripts:
		fmt.Fprintf(p, `<div class="output"><div class="tex">%s</div></div>`, html.EscapeString(latex))
	case view != nil:
		p.needsJupyterLab(plain)
	case latex != "" && (plain == "" || strings.HasPrefix(plain, "<")):
		p.text("result", latex)
	case plain != "":
		p.text("result", plain)
	case len(data) > 0:
		types := html.EscapeString(strings.Join(slices.Sorted(maps.Keys(data)), ", "))
		fmt.Fprintf(p, `<div class="output absent">Open the notebook to see this output (%s).</div>`, types)
	}
}

// picture returns an img element for the bundle's best picture, or "".
func picture(data, metadata notebook.Object) string {
	mime, uri := pictureURI(data)
	if uri == "" {
		return ""
	}
	size := ""
	for _, side := range []string{"height", "width"} {
		if n, err := strconv.ParseFloat(fmt.Sprint(notebook.Child(metadata, mime)[side]), 64); err == nil {
			size = fmt.Sprintf(` style="%s:%.0fpx"`, side, n)
		}
	}
	return fmt.Sprintf(`<img src="%s" alt="%s"%s>`, uri, html.EscapeString(notebook.Text(data, "text/plain")), size)
}

func pictureURI(bundle notebook.Object) (mime, uri string) {
	for _, mime := range []string{svgType, "image/png", "image/jpeg", "image/gif", "image/webp"} {
		text := notebook.Text(bundle, mime)
		data, err := base64.StdEncoding.DecodeString(text)
		if mime == svgType && err != nil {
			data, err = []byte(text), nil
		}
		if err == nil && len(data) > 0 {
			return mime, dataURI(mime, data)
		}
	}
	return "", ""
}

const svgType = "image/svg+xml"

func dataURI(mime string, data []byte) string {
	// An SVG that was written for a page may lack the namespace that a picture of its own needs.
	if text := string(data); mime == svgType && !strings.Contains(text, "http://www.w3.org/2000/svg") {
		data = []byte(strings.Replace(text, "<svg", `<svg xmlns="http://www.w3.org/2000/svg"`, 1))
	}
	return "data:" + mime + ";base64," + base64.StdEncoding.EncodeToString(data)
}
