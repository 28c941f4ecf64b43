package outfilter

import (
	_ "embed"
	"strings"
)

// The list has the commands that only draw. It lacks those that link (\href), load (\require), take CSS or
// attributes (\style, \bbox, \unicode, \mmlToken), or define others, which would last for the whole page.
//
//go:embed texcommands.txt
var texCommandList string

var (
	texCommands = wordSet(texCommandList)
	mathStart   = pattern(`\$|\\[(\[]|\\begin`)
	// markupInTeX finds the two characters that start a tag, an entity, a Markdown link or a fence.
	markupInTeX = pattern("<[A-Za-z/!?]|&#|&[A-Za-z][A-Za-z0-9]*;|\\][(:]|``|~~")
)

// tex returns text with each command that is not on the list broken up.
func (f *Filter) tex(text string) string {
	checked, dropped := checkTeX(text)
	if dropped {
		f.drop(droppedTeX)
	}
	return checked
}

// checkTeX leaves no backslash directly before a name that is not on the list. That holds also after \\,
// a line break, since Markdown may make one backslash of it.
func checkTeX(text string) (_ string, dropped bool) {
	var out strings.Builder
	for escaped := false; ; {
		before, after, found := strings.Cut(text, `\`)
		out.WriteString(before)
		if !found {
			return out.String(), dropped
		}
		out.WriteByte('\\')
		escaped = !escaped || before != ""
		name := after[:len(after)-len(strings.TrimLeftFunc(after, isLetter))]
		switch {
		case name == "" || texCommands()[name]:
		case escaped:
			out.WriteString(joiner)
			dropped = true
		default:
			out.WriteByte(' ')
		}
		text = after
	}
}

// label checks text that a front end shows as it is, but for any formulas.
func (f *Filter) label(text string) string {
	if !mathStart().MatchString(text) {
		return text
	}
	return f.tex(text)
}

// latex checks the text/latex form. VS Code reads it as Markdown and nbconvert as HTML, so their markup
// is split by spaces, which mean nothing in a formula.
func (f *Filter) latex(source string) string {
	if !f.afford(4 * len(source)) {
		return ""
	}
	source = f.tex(Text(source))
	for range 2 { // matches overlap in ```
		source = markupInTeX().ReplaceAllStringFunc(source, func(markup string) string { return markup[:1] + " " + markup[1:] })
	}
	return source
}
