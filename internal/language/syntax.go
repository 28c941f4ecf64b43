package language

import (
	"slices"
	"strings"
)

// Syntax is what it takes to split a script into cells, to colour code, and to assign parameters.
type Syntax struct {
	// Extensions are those of percent-format scripts.
	Extensions []string
	// CodingLine says that a comment at the top of a file can name its encoding.
	CodingLine bool
	// Magics says that Jupytext turns a cell's % and ! lines into comments.
	Magics bool

	// Comment starts a comment that ends with its line. BlockOpen and BlockClose, if set, enclose a longer one.
	Comment, BlockOpen, BlockClose string
	// LongQuotes open and close the strings that can span lines.
	LongQuotes []string
	// RegexpLiterals says that a slash can open a regular expression.
	RegexpLiterals bool
	// Keywords are the reserved words, with spaces between them.
	Keywords string
	// NameSymbols are what a variable's name may hold besides letters and digits.
	NameSymbols string

	// Constants gives the language's words for true, false and null their values.
	Constants map[string]any
	// Assignment is the format of a statement, given a name and a literal.
	Assignment string
	// Scalar returns the literal for nil, a bool, a string, a *big.Int or a float64.
	Scalar func(value any) string
	// Key returns the literal that names a member of a mapping.
	Key func(name string) string
}

// IsKeyword reports whether word is reserved.
func (s *Syntax) IsKeyword(word string) bool {
	for keyword := range strings.FieldsSeq(s.Keywords) {
		if keyword == word {
			return true
		}
	}
	return false
}

// LongQuote returns the long quote that text starts with, or "".
func (s *Syntax) LongQuote(text string) string {
	i := slices.IndexFunc(s.LongQuotes, func(quote string) bool { return strings.HasPrefix(text, quote) })
	if i < 0 {
		return ""
	}
	return s.LongQuotes[i]
}
