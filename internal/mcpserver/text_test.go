package mcpserver

import (
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/kern-kernel/kern-kernel/warmbox"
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
	if got := readable("a\r\n\r 10%\r\x1b[32m100%\x1b[0m\r\nb\r"); got != "a\n100%\nb" {
		t.Fatalf("got %q", got)
	}
}

func TestOnlyTheOldestSpillsAreRemoved(t *testing.T) {
	workspace, err := warmbox.OpenWorkspace(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer workspace.Close()
	s := newSpills(workspace)
	for range maxSpillFiles + 2 {
		s.save("stdout.txt", []byte("x"))
	}
	s.prune()
	for pattern, want := range map[string]int{"*": maxSpillFiles, "*-*-*-2": 0, "*-*-*-3": 1} {
		if found, _ := filepath.Glob(filepath.Join(workspace.Dir(), spillFolder, pattern+"-stdout.txt")); len(found) != want {
			t.Errorf("%d files match %s, want %d", len(found), pattern, want)
		}
	}
}
