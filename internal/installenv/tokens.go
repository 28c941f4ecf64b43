package installenv

import (
	"regexp"
	"slices"
	"strings"
)

// plainWord matches a word or a number of an ordinary path, such as simple, cu121 or a project's id.
// A random token almost never consists of such words alone.
var plainWord = regexp.MustCompile(`^((?i:pypi)|[A-Z]?[a-z]{1,13}[0-9]{0,4}|[0-9]{1,9})$`)

// tokensIn returns what may be a secret in a list of addresses: each query with its "?", and each part
// of a path, with its "/", that is not made of plain words. Several hosted indexes take their token there.
func tokensIn(addresses string) []string {
	var tokens []string
	for address := range strings.FieldsSeq(addresses) {
		scheme, rest, _ := strings.Cut(address, "://")
		if strings.HasSuffix(scheme, "file") {
			continue
		}
		rest, query, _ := strings.Cut(rest, "?")
		if query != "" {
			tokens = append(tokens, "?"+query)
		}
		for _, part := range strings.Split(rest, "/")[1:] {
			words := strings.FieldsFunc(part, func(r rune) bool { return strings.ContainsRune("-_.+", r) })
			if slices.ContainsFunc(words, func(word string) bool { return !plainWord.MatchString(word) }) {
				tokens = append(tokens, "/"+part)
			}
		}
	}
	return tokens
}

// Redact returns text with stars in place of the tokens. An address keeps its host, so that an installer
// fails there, and does not take a private package's name to the public index.
func Redact(text string, tokens []string) string {
	longestFirst := func(a, b string) int { return len(b) - len(a) }
	for _, token := range slices.SortedFunc(slices.Values(tokens), longestFirst) {
		text = strings.ReplaceAll(text, token, token[:1]+"****")
	}
	return text
}
