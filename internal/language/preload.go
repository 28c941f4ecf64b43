package language

import (
	"fmt"
	"strings"
)

// Preloader returns the language whose modules are preloaded in a sandbox of l.
func (l *Language) Preloader() *Language {
	if l.Warm() {
		return l
	}
	return Default()
}

// CheckPreload refuses what cannot be a list of modules. The error reads on from the setting's name.
func CheckPreload(modules []string) error {
	const most = 256
	if len(modules) > most {
		return fmt.Errorf("names %d modules; the limit is %d", len(modules), most)
	}
	for _, name := range modules {
		if name == "" || len(name) > most || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r == ',' }) {
			return fmt.Errorf("has %.80q, which is not the name of a module; give each as an import does, such as pandas or matplotlib.pyplot", name)
		}
	}
	return nil
}
