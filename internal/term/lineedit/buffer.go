package lineedit

import (
	"slices"
	"strings"
	"unicode"
)

// buffer is text of any number of lines, with a cursor. Positions count code points.
type buffer struct {
	text   []rune
	cursor int
}

func (b *buffer) String() string { return string(b.text) }

func (b *buffer) set(text string) {
	b.text = []rune(text)
	b.cursor = len(b.text)
}

// replace leaves the cursor after the new text, and returns the old.
func (b *buffer) replace(from, to int, text string) string {
	old, runes := string(b.text[from:to]), []rune(text)
	b.text, b.cursor = slices.Replace(b.text, from, to, runes...), from+len(runes)
	return old
}

func (b *buffer) insert(text string) { b.replace(b.cursor, b.cursor, text) }

func (b *buffer) back(from int, over func(rune) bool) int {
	for from > 0 && over(b.text[from-1]) {
		from--
	}
	return from
}

func (b *buffer) forward(from int, over func(rune) bool) int {
	for from < len(b.text) && over(b.text[from]) {
		from++
	}
	return from
}

func inLine(r rune) bool  { return r != '\n' }
func inWord(r rune) bool  { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || isMark(r) }
func between(r rune) bool { return !inWord(r) }
func isBlank(r rune) bool { return r == ' ' || r == '\t' }
func isMark(r rune) bool  { return unicode.Is(unicode.Mn, r) }

func (b *buffer) lineStart() int { return b.back(b.cursor, inLine) }
func (b *buffer) lineEnd() int   { return b.forward(b.cursor, inLine) }
func (b *buffer) wordStart() int { return b.back(b.back(b.cursor, between), inWord) }
func (b *buffer) wordEnd() int   { return b.forward(b.forward(b.cursor, between), inWord) }

// previous and next step over a character with its accents.
func (b *buffer) previous() int { return max(0, b.back(b.cursor, isMark)-1) }
func (b *buffer) next() int     { return b.forward(min(len(b.text), b.cursor+1), isMark) }

// beforeCursor is the cursor's line up to the cursor.
func (b *buffer) beforeCursor() string { return string(b.text[b.lineStart():b.cursor]) }

func (b *buffer) inIndent() bool { return strings.TrimFunc(b.beforeCursor(), isBlank) == "" }

// indent is the leading space of the cursor's line.
func (b *buffer) indent() string {
	start := b.lineStart()
	return string(b.text[start:min(b.cursor, b.forward(start, isBlank))])
}

// moveLine goes to the same column of the line above (-1) or below (1), if there is one.
func (b *buffer) moveLine(direction int) bool {
	column, other := b.cursor-b.lineStart(), b.lineEnd()+1
	if direction < 0 {
		other = b.lineStart() - 1
	}
	if other < 0 || other > len(b.text) {
		return false
	}
	b.cursor = other
	b.cursor = min(b.lineStart()+column, b.lineEnd())
	return true
}
