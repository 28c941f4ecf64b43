// Package markdown renders the Markdown of notebooks: CommonMark with tables, strikethrough, bare
// links and HTML, and with TeX formulas kept as they were typed.
package markdown

import (
	"bytes"
	"html"
	"io"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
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
}

// New returns a Converter.
func New() *Converter {
	return &Converter{
		goldmark: goldmark.New(
			goldmark.WithExtensions(extension.Table, extension.Strikethrough, extension.Linkify),
			goldmark.WithParserOptions(parser.WithInlineParsers(util.Prioritized(mathParser{}, 50))),
			goldmark.WithParserOptions(meters()...),
			goldmark.WithRendererOptions(goldhtml.WithUnsafe()),
		),
		embedded: regexp.MustCompile(`;base64,[A-Za-z0-9+/]+`),
	}
}

// UnsafeHTML returns source as HTML. Any HTML in source passes through, so the result must be
// sanitised before a browser shows it.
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
	return c.goldmark.Convert([]byte(source), out, parser.WithContext(meteredContext(len(source)))) == nil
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

// mathParser shows TeX between dollar signs as code, so that Markdown leaves its _, * and \ alone.
type mathParser struct{}

func (mathParser) Trigger() []byte { return []byte{'$'} }

func (mathParser) Parse(_ ast.Node, block text.Reader, _ parser.Context) ast.Node {
	line, segment := block.PeekLine()
	fence := "$"
	if bytes.HasPrefix(line, []byte("$$")) {
		fence = "$$"
	}
	formula, after, closed := bytes.Cut(line[len(fence):], []byte(fence))
	// Prices, as in "$5 and $6", have a space just inside a dollar sign or a digit after the second.
	isPrice := len(bytes.TrimSpace(formula)) != len(formula) || bytes.IndexAny(after[:min(1, len(after))], "0123456789") == 0
	if !closed || len(formula) == 0 || fence == "$" && isPrice {
		return nil
	}
	block.Advance(len(formula) + 2*len(fence))
	start := segment.Start + len(fence)
	code := ast.NewCodeSpan()
	code.AppendChild(code, ast.NewRawTextSegment(text.NewSegment(start, start+len(formula))))
	return code
}
