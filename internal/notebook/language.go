package notebook

import (
	"cmp"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/language"
)

// Language returns the notebook's language in lower case, or "" if the notebook does not say.
func (nb *Notebook) Language() string {
	spec := Child(nb.Metadata, "kernelspec")
	for _, name := range []string{Text(spec, "language"), Text(Child(nb.Metadata, "language_info"), "name"), Text(nb.Metadata, "language")} {
		name = strings.ToLower(strings.TrimSpace(name))
		if name != "" {
			return cmp.Or(jupyterName(name), name)
		}
	}
	name := strings.ToLower(Text(spec, "name"))
	switch {
	case name == "ir":
		return "r"
	case strings.HasPrefix(name, "julia-"):
		return "julia"
	}
	return jupyterName(name)
}

// jupyterName returns the usual name of the language that goes by alias, or "".
func jupyterName(alias string) string {
	if l := language.ForAlias(alias); l != nil {
		return l.Jupyter.Name
	}
	return ""
}
