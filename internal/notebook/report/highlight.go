package report

import (
	"fmt"
	"html"
	"regexp"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/language"
)

// highlighter colours comments, strings, numbers and keywords.
type highlighter struct {
	syntax *language.Syntax
	tokens *regexp.Regexp // with one group for each of those, in that order
}

// newHighlighter takes a notebook's name for its language. One with no known syntax is coloured as the default.
func newHighlighter(name string) *highlighter {
	syntax := language.Default().Syntax
	if l := language.ForAlias(name); l != nil && l.Syntax != nil {
		syntax = l.Syntax
	}
	comment := regexp.QuoteMeta(syntax.Comment) + `.*`
	if syntax.BlockOpen != "" {
		comment += `|` + regexp.QuoteMeta(syntax.BlockOpen) + `(?s:.*?)(?:` + regexp.QuoteMeta(syntax.BlockClose) + `|\z)`
	}
	long := ""
	for _, quote := range syntax.LongQuotes {
		long += fmt.Sprintf(`%s(?s:\\.|.)*?(?:%[1]s|\z)|`, regexp.QuoteMeta(quote))
	}
	return &highlighter{syntax, regexp.MustCompile(
		`(` + comment + `)|(` + long + `"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?)|(\d[\w.]*)|(\.?[\pL_][\pL\w]*)`)}
}

func (h *highlighter) html(source string) string {
	const maxHighlighted = 1 << 20
	if len(source) > maxHighlighted {
		return html.EscapeString(source)
	}
	var out strings.Builder
	done := 0
	for _, match := range h.tokens.FindAllStringSubmatchIndex(source, -1) {
		token := source[match[0]:match[1]]
		for group, class := range [...]string{"comment", "string", "number", "keyword"} {
			if match[2+2*group] >= 0 && (class != "keyword" || h.syntax.IsKeyword(token)) {
				out.WriteString(html.EscapeString(source[done:match[0]]) + `<span class="` + class + `">` + html.EscapeString(token) + "</span>")
				done = match[1]
			}
		}
	}
	return out.String() + html.EscapeString(source[done:])
}
