package users

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/names"
)

func TestAReloadRevokesOnlyWhatHasChanged(t *testing.T) {
	file := filepath.Join(t.TempDir(), "tokens")
	write := func(text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("ada stays\nada goes\nbob moves\n")
	table, err := Open("own", file)
	if err != nil {
		t.Fatal(err)
	}
	before := map[string]*Caller{}
	for _, token := range table.Tokens() {
		before[token] = table.Find(token)
	}
	write("ada stays\ncy own\n")
	if err := table.Reload(); err == nil || table.Find("goes") == nil {
		t.Fatalf("a file with the server's own token gave %v", err)
	}
	write("ada stays\ncy moves\n")
	if err := table.Reload(); err != nil {
		t.Fatal(err)
	}
	for token, revoked := range map[string]bool{"own": false, "stays": false, "goes": true, "moves": true} {
		if got := before[token].Valid.Err() != nil; got != revoked {
			t.Errorf("%s: revoked is %v", token, got)
		}
	}
	if table.Find("goes") != nil || table.Find("moves").Name != "cy" || table.Find("") != nil {
		t.Error("the table is not that of the file")
	}
}

// Whatever is accepted has names that are safe in a path, and no error repeats a token.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"ada SECRET\n# a b c\n\nbob b\r\n", "SECRET", "a SECRET\nb SECRET", ".. SECRET", "a SECRET\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		all := callers{}
		if err := all.parse(text); err != nil && strings.Contains(err.Error(), "SECRET") {
			t.Fatal(err)
		}
		for _, c := range all {
			if !names.Valid(c.Name) || filepath.Base(filepath.Join("/a", c.Name)) != c.Name || c.Token == "" {
				t.Fatalf("accepted %+v", c)
			}
		}
	})
}
