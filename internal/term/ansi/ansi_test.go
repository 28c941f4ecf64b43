package ansi

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// scan returns the text of the pieces, with each sequence that was kept as <parameters final>.
func scan(pieces ...string) string {
	var s Scanner
	var out strings.Builder
	for _, piece := range pieces {
		s.Scan(piece, func(t Token) {
			if t.Final == 0 {
				out.WriteString(t.Text)
			} else {
				out.WriteString("<" + t.Text + string(t.Final) + ">")
			}
		})
	}
	return out.String()
}

func TestScan(t *testing.T) {
	for text, want := range map[string]string{
		"a\x1b[1;31mb\x1b[m\r\t\b\n£":              "a<1;31m>b<m>\r\t\b\n£",
		"a\x1b]0;title\ab":                         "ab",
		"a\x1b]52;c;aGk=\x1b\\b":                   "ab",
		"a\x1bP$qm\x1b\\b":                         "ab",
		"a\x1b]never closed\nb":                    "a\nb",
		"a\x1b[?1049h\x1b[>4;2m\x1b(0\x1bc\x0e\ab": "ab",
		"a\u009b6n\u009d":                          "a6n",
		"\x1b\x1b[é":                               "é",
	} {
		if got := scan(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
	if got := scan("\x1b]", strings.Repeat("x", 2*maxSequence)); len(got) != 2*maxSequence {
		t.Errorf("an endless sequence held back %d bytes", 2*maxSequence-len(got))
	}
}

func TestSplittingChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(rapid.StringOf(rapid.RuneFrom([]rune("\x1b\x1b[]P\\\a\n;1m?é\u009b")))).Draw(t, "pieces")
		if got, want := scan(pieces...), scan(strings.Join(pieces, "")); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func FuzzStrip(f *testing.F) {
	f.Add("a\x1b[1m\x1b]0;t\a\u009b")
	f.Fuzz(func(t *testing.T, text string) {
		if got := Strip(strings.ToValidUTF8(text, "?")); strings.ContainsAny(got, "\x1b\a\u009b\u009d\u0090") {
			t.Fatalf("left %q", got)
		}
	})
}
