package store

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// This is format 1 as the manual gives it. Later versions must still open it.
func TestAFolderOfFormatOneOpens(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"kern-kernel-state.json":            `{"version": 1}`,
		"sandboxes/ada/chat/sandbox.json":   `{"version": 1, "created": "2026-01-02T03:04:05Z", "settings": {"language": "python"}}`,
		"sandboxes/ada/chat/started":        "",
		"sandboxes/ada/chat/files/rows.csv": "1",
		"sandboxes/ada/.stray/file":         "",
		"pending/half/files/left":           "",
	} {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
	s, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	var found []Entry
	if err := s.Load(func(e Entry) { found = append(found, e) }); err != nil || len(found) != 1 {
		t.Fatalf("found %+v, %v", found, err)
	}
	e := found[0]
	if e.Key != (Key{"ada", "chat"}) || e.Damage != nil || e.Started.IsZero() || string(e.Settings) != `{"language": "python"}` ||
		!e.Created.Equal(time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)) {
		t.Errorf("found %+v", e)
	}
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(s.Files(e.Key), "rows.csv")); err != nil {
		t.Error(err)
	}
	if left, err := os.ReadDir(filepath.Join(dir, pendingDir)); err != nil || len(left) > 0 {
		t.Errorf("pending has %v, %v", left, err)
	}
}

// A record may hold secrets, so the reason why it is damaged quotes none of it.
func FuzzParseRecord(f *testing.F) {
	for _, seed := range []string{`{"version": 1, "settings": {}}`, `{"version": 1, "created": "SECRET"}`, `{"version": 1, "settings": null}`, `SECRET`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		record, err := parseRecord(text)
		if err != nil && strings.Contains(err.Error(), "SECRET") || err == nil && !strings.HasPrefix(string(record.Settings), "{") {
			t.Fatalf("%q gave %+v, %v", text, record, err)
		}
	})
}
