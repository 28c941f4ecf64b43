package outfilter

import (
	"regexp"
	"strings"
	"sync"

	"github.com/kern-kernel/kern-kernel/internal/term/ansi"
)

// joiner is U+2060, which has no width. It breaks up what a front end would act on, and the text looks the same.
const joiner = "\u2060"

// pattern compiles a regular expression at its first use, so that only untrusted sandboxes pay for it.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

var (
	anchorStart = pattern(`<([aA]\b|\x1b)`)
	// The lines that name a place in a traceback, and the forms that Python gives them.
	fileLine, plainFileLine = pattern(`File.*:[0-9]`), pattern(`^ *File [\pL\pN_/.~@+ -]+:[0-9]+(,[^:]*)?$`)
	cellLine, plainCellLine = pattern(`(Cell|Input).*\[[0-9]+\]`), pattern(`^ *(Cell In ?\[[0-9]+\], line [0-9]|Input In \[[0-9]+\][^\[]*$)`)
	placeWord               = pattern(`File|Cell|Input`)
)

// Stream checks the next piece of the stream with that name.
func (f *Filter) Stream(name, text string) string {
	defer f.begin()()
	if f.streams[name] == nil {
		f.streams[name] = new(ansi.Scanner)
	}
	return keepColours(f.streams[name], text)
}

// Text checks a text that is complete, such as a prompt.
func Text(text string) string { return keepColours(new(ansi.Scanner), text) }

// keepColours keeps the control sequences that colour text and redraw progress bars. Some front ends are
// terminals, where others write the clipboard, make links, or type an answer.
func keepColours(scanner *ansi.Scanner, text string) string {
	var kept strings.Builder
	scanner.Scan(text, func(t ansi.Token) {
		if t.Final == 0 {
			kept.WriteString(t.Text)
		} else if strings.IndexByte("mKABCDG", t.Final) >= 0 {
			kept.WriteString("\x1b[" + t.Text + string(t.Final))
		}
	})
	return kept.String()
}

// ErrorText checks part of an exception. VS Code shows an <a> element in a traceback as HTML, and builds one
// from a line such as "File PATH:3" without escaping it.
func ErrorText(text string) string {
	var kept strings.Builder
	for whole := range strings.Lines(Text(text)) {
		line := strings.TrimSuffix(ansi.Strip(whole), "\n")
		if fileLine().MatchString(line) && !plainFileLine().MatchString(line) || cellLine().MatchString(line) && !plainCellLine().MatchString(line) {
			whole = placeWord().ReplaceAllStringFunc(ansi.Strip(whole), func(word string) string { return word[:1] + joiner + word[1:] })
		}
		kept.WriteString(whole)
	}
	return anchorStart().ReplaceAllString(kept.String(), "<"+joiner+"$1")
}

// hasTag reports whether an HTML parser could find more than text in text.
func hasTag(text string) bool { return tagStart().MatchString(text) }

var tagStart = pattern(`<[A-Za-z/!?]`)

// isBase64 allows line breaks, as notebooks have them.
func isBase64(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return !isLetter(r) && (r < '0' || r > '9') && !strings.ContainsRune("+/=\r\n", r)
	})
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }

var (
	inertCharacters = pattern(`^[\w\s#%.,:+*/'"()$~^=-]*$`)
	knownFunction   = pattern(`(?i)(^|[^\w-])(rgba?|hsla?|calc|var|min|max|minmax|repeat|fit-content|linear-gradient)\(`)
	otherFunction   = pattern(`[\w-]\(`)
)

// isInert reports whether a short value, such as a colour or a length, is harmless as CSS and as HTML.
func isInert(value string) bool {
	if len(value) > 4096 || !inertCharacters().MatchString(value) {
		return false
	}
	for range 2 { // a match takes the character before it, which hides the next one in "calc(var("
		value = knownFunction().ReplaceAllString(value, "$1 (")
	}
	return !otherFunction().MatchString(value)
}

func wordSet(words string) func() map[string]bool {
	return sync.OnceValue(func() map[string]bool {
		set := map[string]bool{}
		for word := range strings.FieldsSeq(words) {
			set[word] = true
		}
		return set
	})
}
