package directive

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/grant"
)

// parseGrant reads what follows "%kern allow". A value may be quoted as for a shell, but need not be.
func parseGrant(text string) (grant.Grant, error) {
	text = strings.TrimSpace(text)
	quote := strings.IndexAny(text, `"'`)
	plain := withoutComment(text)
	if plain == "" {
		return grant.Grant{}, errors.New("`%kern allow` needs to know what, as in `%kern allow read ../data`; `%kern help` lists the kinds")
	}
	if quote < 0 || quote >= len(plain) || quote > 0 && !strings.ContainsRune(" \t=", rune(text[quote-1])) {
		return grant.Parse(plain)
	}
	value, rest, err := unquote(text[quote:])
	switch kind := strings.Trim(text[:quote], " \t="); {
	case err != nil:
		return grant.Grant{}, err
	case withoutComment(rest) != "":
		return grant.Grant{}, fmt.Errorf("`%%kern allow` takes one value; put %.80s on a line of its own", strings.TrimSpace(rest))
	case kind == "":
		return grant.Parse(value)
	default:
		return grant.New(grant.Kind(kind), value)
	}
}

func withoutComment(text string) string {
	text = " " + text
	for _, start := range []string{" #", "\t#", " // "} {
		text, _, _ = strings.Cut(text, start)
	}
	return strings.TrimSpace(text)
}

// unquote reads the word that text begins with.
func unquote(text string) (word, rest string, err error) {
	for {
		switch {
		case strings.HasPrefix(text, `\'`):
			word, text = word+"'", text[2:]
		case strings.HasPrefix(text, `"`), strings.HasPrefix(text, "'"):
			part, after, closed := strings.Cut(text[1:], text[:1])
			if !closed {
				return "", "", errors.New("`%kern allow` has a quote that is not closed")
			}
			word, text = word+part, after
		default:
			return word, text, nil
		}
	}
}

// HelpText is what "%kern help" prints.
func HelpText() string {
	var text strings.Builder
	row := func(line, does string) { fmt.Fprintf(&text, "  %-38s %s\n", line, does) }
	text.WriteString("At the start or the end of a cell:\n")
	row("%kern status", "show the limits, the grants, and what was refused")
	row("%kern restart", "start a new interpreter; files are kept")
	row("%kern checkpoint NAME", "save the variables")
	row("%kern rollback NAME", "return to them")
	row("%kern forget NAME", "delete that checkpoint, and free its memory")
	row("%kern trust", "approve the project's "+grant.ProjectFile)
	text.WriteString("To let cells do more, once a person agrees:\n")
	for _, example := range grant.Examples() {
		row(example.Directive(), example.Lets(""))
	}
	text.WriteString("As a cell's first line:\n")
	row("%%kern ephemeral", "run this cell in a fresh box")
	row("%%kern no-rollback", "under --rollback, take no checkpoint before this cell")
	row("%%kern timeout=90s", "give this cell another time limit")
	return strings.TrimSuffix(text.String(), "\n")
}
