package report

import (
	"html"
	"regexp"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/notebook"
)

// highlighter colours comments, strings, numbers and keywords.
type highlighter struct {
	language string
	tokens   *regexp.Regexp // with one group for each of those, in that order
}

func newHighlighter(language string) *highlighter {
	comment, long := `#.*`, `"""(?s:.*?)(?:"""|\z)|'''(?s:.*?)(?:'''|\z)`
	if language == notebook.JavaScript {
		comment, long = `//.*|/\*(?s:.*?)(?:\*/|\z)`, "`(?s:\\\\.|[^`\\\\])*`?"
	}
	return &highlighter{language, regexp.MustCompile(
		`(` + comment + `)|(` + long + `|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?)|(\d[\w.]*)|(\.?[\pL_][\pL\w]*)`)}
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
			if match[2+2*group] >= 0 && (class != "keyword" || notebook.IsKeyword(h.language, token)) {
				out.WriteString(html.EscapeString(source[done:match[0]]) + `<span class="` + class + `">` + html.EscapeString(token) + "</span>")
				done = match[1]
			}
		}
	}
	return out.String() + html.EscapeString(source[done:])
}
