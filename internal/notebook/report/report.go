// Package report renders a notebook as one HTML file that needs nothing else, and runs no script of the
// notebook's.
//
// All of a notebook is untrusted. Markup is sanitised and balanced, pictures are embedded through
// img elements, and the page's content security policy forbids requests besides, and all scripts but
// those that draw formulas and charts.
package report

import (
	"bytes"
	_ "embed"
	"fmt"
	"html"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/notebook"
)

//go:embed style.css
var style string

// Options is what a report shows besides the notebook.
type Options struct {
	Name   string // the file's name, and the page's title if the notebook has none
	Status string // how the run went
	Failed bool
	// NoScripts leaves formulas as they were typed, and charts undrawn.
	NoScripts bool
	// ReadFile, if set, reads a picture that a Markdown cell names by a relative path.
	ReadFile func(name string) ([]byte, error)
}

type page struct {
	bytes.Buffer
	markup      *markup
	highlighter *highlighter
	widgets     notebook.Object // saved state, by model id
	shown       map[string]bool // the widgets that the current cell has shown
	libraries   map[string]bool // those that its charts need
	noScripts   bool
}

// Render returns the report of nb.
func Render(nb *notebook.Notebook, o Options) []byte {
	p := &page{markup: newMarkup(o.ReadFile), highlighter: newHighlighter(nb.Language()), libraries: map[string]bool{}, noScripts: o.NoScripts}
	p.widgets = notebook.Child(notebook.Child(notebook.Child(nb.Metadata, "widgets"), notebook.WidgetStateType), "state")
	status := "status"
	if o.Failed {
		status += " failed"
	}
	for _, cell := range nb.Cells {
		p.cell(cell)
	}
	scripts, allowed := p.scripts()
	whole := fmt.Appendf(nil, `<!doctype html>
<html>
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data: blob:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'%s">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%s</title>
<style>
%s</style>
</head>
<body>
<header><span class="name">%s</span><span class="%s">%s</span></header>
<main>
%s</main>
%s</body>
</html>
`, allowed, html.EscapeString(title(nb, o.Name)), style, html.EscapeString(o.Name), status, html.EscapeString(o.Status), p.Bytes(), scripts)
	return bytes.ToValidUTF8(whole, []byte("\ufffd"))
}

func title(nb *notebook.Notebook, name string) string {
	if title := notebook.Text(nb.Metadata, "title"); title != "" {
		return title
	}
	if len(nb.Cells) > 0 && nb.Cells[0].Heading() != "" {
		return nb.Cells[0].Heading()
	}
	return name
}

// removes reports whether the cell has Jupyter Book's or nbconvert's tag for leaving out part.
func removes(cell *notebook.Cell, part string) bool {
	return cell.HasTag("remove-"+part) || cell.HasTag("remove_"+part)
}

func (p *page) cell(cell *notebook.Cell) {
	if removes(cell, "cell") || strings.TrimSpace(cell.Source) == "" {
		return
	}
	switch cell.Type {
	case notebook.Markdown:
		fmt.Fprintf(p, "<section class=\"prose\">%s</section>\n", p.markup.markdown(cell.Source, cell))
	case notebook.Raw:
		fmt.Fprintf(p, "<section class=\"prose\"><pre>%s</pre></section>\n", html.EscapeString(cell.Source))
	case notebook.Code:
		p.WriteString(`<section class="cell">`)
		if !removes(cell, "input") {
			p.input(cell)
		}
		p.shown = map[string]bool{}
		if !removes(cell, "output") {
			for _, output := range cell.Outputs {
				p.output(output)
			}
		}
		p.WriteString("</section>\n")
	}
}

func (p *page) input(cell *notebook.Cell) {
	label := "not run"
	if cell.Count != nil {
		label = fmt.Sprintf("[%v]", cell.Count)
	}
	fmt.Fprintf(p, `<div class="gutter">%s<small>%s</small></div>`, label, duration(cell))
	code := `<pre class="source">` + p.highlighter.html(strings.TrimRight(cell.Source, "\r\n")) + "</pre>"
	if notebook.Child(cell.Metadata, "jupyter")["source_hidden"] == true || cell.HasTag("hide-input") {
		code = "<details><summary>Code</summary>" + code + "</details>"
	}
	p.WriteString(code)
}

func duration(cell *notebook.Cell) string {
	switch d, ok := cell.Duration(); {
	case !ok:
		return ""
	case d < time.Millisecond:
		return "&lt;1 ms"
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	default:
		return d.Round(time.Second).String()
	}
}
