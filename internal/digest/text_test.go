package digest

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestHeadAndTailAreWholeCharactersFromTheEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[aé世😀\n]{41,90}`).Draw(t, "text")
		head, tail := headAndTail(text, 40)
		if !strings.HasPrefix(text, head) || !strings.HasSuffix(text, tail) || !utf8.ValidString(head+" "+tail) ||
			min(len(head), len(tail)) < 8 || len(head+tail) > 40 {
			t.Fatalf("got %q and %q", head, tail)
		}
	})
}

func TestReadableKeepsTheLastDrawingOfALine(t *testing.T) {
	if got := Readable("a\r\n\r 10%\r\x1b[32m100%\x1b[0m\r\nb\r"); got != "a\n100%\nb" {
		t.Fatalf("got %q", got)
	}
}
