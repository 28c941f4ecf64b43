package outfilter

import (
	"fmt"
	"html"
	"strconv"
	"sync"

	"github.com/kern-kernel/kern-kernel/internal/markdown"
)

// markdownWork is the work for each byte of Markdown that is parsed, since some inputs take quadratic time.
const markdownWork = maxWork / (32 << 10)

var (
	converter = sync.OnceValue(markdown.NewWithoutFormulas)
	// activeMarkdown finds the start of HTML, an entity, a link or picture, a fence (which may be a Mermaid
	// diagram), MyST's directives, roles and front matter, and JupyterLab's own marks for formulas.
	activeMarkdown = pattern("<[^\\s=]|&#|&[A-Za-z][A-Za-z0-9]*;|\\][(:]|```|~~~|:::|}`|^\\s*---|@@")
	// verbatim finds formulas and embedded pictures, which the parser must leave alone.
	verbatim = pattern("\\\\\\$|\\$\\$[^$`]+\\$\\$|\\$[^$`\\s](?:[^$`\\n]*[^$`\\s])?\\$|" +
		"\\\\begin\\{[a-z]+\\*?\\}[^$`]*\\\\end\\{[a-z]+\\*?\\}|;base64,[A-Za-z0-9+/=]+")
	placeholder = pattern(`kernverbatim([0-9]+)x`)
)

// isPlainMarkdown reports whether every dialect makes only formatted text and harmless formulas of source.
func isPlainMarkdown(source string) bool {
	checked, _ := checkTeX(source)
	return checked == source && !activeMarkdown().MatchString(source)
}

// renderMarkdown returns HTML that has yet to be checked, or "".
func (f *Filter) renderMarkdown(source string) string {
	var lifted []string
	source = verbatim().ReplaceAllStringFunc(source, func(text string) string {
		lifted = append(lifted, html.EscapeString(text))
		return fmt.Sprintf("kernverbatim%dx", len(lifted)-1)
	})
	if !f.afford(markdownWork * len(source)) {
		return ""
	}
	return placeholder().ReplaceAllStringFunc(converter().UnsafeHTML(source), func(mark string) string {
		index, err := strconv.Atoi(placeholder().FindStringSubmatch(mark)[1])
		if err != nil || index >= len(lifted) {
			return mark
		}
		text := lifted[index]
		lifted[index] = "" // source may hold marks of its own, which must not multiply the text
		return text
	})
}
