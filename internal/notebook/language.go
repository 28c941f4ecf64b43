package notebook

import (
	"slices"
	"strings"
)

// The languages that Language tells by their other names too.
const (
	Python     = "python"
	JavaScript = "javascript"
)

const (
	pythonKeywords = " False None True and as assert async await break class continue def del elif else except finally for" +
		" from global if import in is lambda nonlocal not or pass raise return try while with yield "
	javaScriptKeywords = " await break case catch class const continue debugger default delete do else enum export extends" +
		" false finally for function if import in instanceof let new null return super switch this throw true try typeof" +
		" var void while with "
)

// Language returns the notebook's language in lower case, or "" if the notebook does not say.
func (nb *Notebook) Language() string {
	spec := Child(nb.Metadata, "kernelspec")
	for _, name := range []string{Text(spec, "language"), Text(Child(nb.Metadata, "language_info"), "name"), Text(nb.Metadata, "language")} {
		if name = strings.ToLower(strings.TrimSpace(name)); name != "" {
			if known := languageOf(name); known != "" {
				return known
			}
			return name
		}
	}
	name := strings.ToLower(Text(spec, "name"))
	switch {
	case name == "ir":
		return "r"
	case strings.HasPrefix(name, "julia-"):
		return "julia"
	}
	return languageOf(name)
}

// languageOf tells Python and JavaScript by the name of a language or of a kernel.
func languageOf(name string) string {
	switch {
	case strings.Contains(name, "python"), name == "py":
		return Python
	case strings.Contains(name, "javascript"), slices.Contains([]string{"js", "jslab", "node", "nodejs", "node.js", "kern-node"}, name):
		return JavaScript
	}
	return ""
}

// IsKeyword reports whether word is reserved in language, which is Python or JavaScript.
func IsKeyword(language, word string) bool {
	if language == JavaScript {
		return strings.Contains(javaScriptKeywords, " "+word+" ")
	}
	return strings.Contains(pythonKeywords, " "+word+" ")
}
