// Package markdown renders the Markdown of notebooks: CommonMark with tables, strikethrough, bare
// links and HTML, and with TeX formulas kept as they were typed.
package markdown

import (
	"html"
	"io"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	goldhtml "github.com/yuin/goldmark/renderer/html"
)

// Markdown past either limit, or past its allowance of work, is shown as plain text.
const (
	// maxSize does not count the pictures that are embedded as data.
	maxSize = 128 << 10
	// maxGrowth is how many times longer than its source the HTML may be.
	maxGrowth = 32
)

// Converter is safe for concurrent use.
type Converter struct {
	goldmark goldmark.Markdown
	embedded *regexp.Regexp
	formulas *formulaPatterns // nil if formulas are Markdown like the rest
}

// New returns a Converter.
func New() *Converter {
	c := NewWithoutFormulas()
	c.formulas = newFormulaPatterns()
	return c
}

// NewWithoutFormulas returns a Converter for a caller that sets formulas aside itself.
func NewWithoutFormulas() *Converter {
	return &Converter{
		goldmark: goldmark.New(
			goldmark.WithExtensions(extension.Table, extension.Strikethrough, extension.Linkify),
			goldmark.WithParserOptions(meters()...),
			goldmark.WithRendererOptions(goldhtml.WithUnsafe()),
		),
		embedded: regexp.MustCompile(`;base64,[A-Za-z0-9+/]+`),
	}
}

// UnsafeHTML returns source as HTML. Any HTML in source passes through, so the result must be
// sanitised before a browser shows it. Each formula, with its delimiters, is in a code element of the
// class "tex".
func (c *Converter) UnsafeHTML(source string) string {
	out := boundedWriter{room: maxGrowth*len(source) + 1024}
	tooLong := len(source) > maxSize && len(c.embedded.ReplaceAllString(source, "")) > maxSize
	if tooLong || tableCells(source) > out.room/len("<td></td>") || !c.convert(source, &out) {
		return "<pre>" + html.EscapeString(source) + "</pre>"
	}
	return out.text.String()
}

// convert reports whether all of source was written to out.
func (c *Converter) convert(source string, out io.Writer) bool {
	defer func() {
		if stopped := recover(); stopped != nil && stopped != (tooCostly{}) {
			panic(stopped)
		}
	}()
	metered := parser.WithContext(meteredContext(len(source)))
	if c.formulas == nil {
		return c.goldmark.Convert([]byte(source), out, metered) == nil
	}
	source, lifted := c.formulas.lift(source)
	page := boundedWriter{room: maxGrowth*len(source) + 1024}
	return c.goldmark.Convert([]byte(source), &page, metered) == nil && lifted.restore(page.text.String(), out) == nil
}

// tableCells returns how many cells the tables of source could have. Short rows are padded, so one
// wide row above many short ones is a huge table.
func tableCells(source string) (cells int) {
	columns := 0
	for line := range strings.Lines(source) {
		if strings.Trim(line, " \t\r\n") == "" {
			columns = 0
		}
		columns = max(columns, strings.Count(line, "|"))
		cells += columns
	}
	return cells
}

type boundedWriter struct {
	text strings.Builder
	room int
}

func (w *boundedWriter) Write(p []byte) (int, error) {
	w.room -= len(p)
	if w.room < 0 {
		return 0, io.ErrShortWrite
	}
	return w.text.Write(p)
}
