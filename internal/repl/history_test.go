package repl

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

func TestHistoryKeepsTheLatestAndSkipsDamage(t *testing.T) {
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	open := func() *history {
		h, err := openHistory(cellrunner.Python, t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		return h
	}
	h := open()
	if err := os.WriteFile(h.path, []byte(strings.Repeat("\"old\"\n", 2*maxHistory)+"{damaged\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, code := range []string{"a\nb", "a\nb", strings.Repeat("x", maxEntry+1)} {
		if err := h.add(code); err != nil {
			t.Fatal(err)
		}
	}
	entries := open().entries
	if n := len(entries); n != maxHistory-1 || entries[n-1] != "a\nb" || entries[n-2] != "old" {
		t.Fatalf("got %d entries, ending in %q", n, entries[n-2:])
	}
	if data, _ := os.ReadFile(h.path); strings.Count(string(data), "\n") != maxHistory {
		t.Fatal("the file was not cut to " + strconv.Itoa(maxHistory) + " lines")
	}
}

func TestHistoryIsNotSavedInsideTheWorkspace(t *testing.T) {
	workspace := t.TempDir()
	t.Setenv("XDG_DATA_HOME", workspace+"/data")
	if h, err := openHistory(cellrunner.Python, workspace); err == nil || !strings.Contains(err.Error(), "inside the workspace") || h.path != "" {
		t.Fatalf("got the path %q and the error %v", h.path, err)
	}
}
