package treecopy

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

func TestAFileThatIsMovedAheadOfTheCopyDoesNotFillTheDisk(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	from, to := t.TempDir(), t.TempDir()
	for i := range 10 {
		must(os.Mkdir(filepath.Join(from, strconv.Itoa(i)), 0o700))
	}
	file := filepath.Join(from, "0", "big")
	must(os.WriteFile(file, make([]byte, 1000), 0o600))
	open := func(path string) int {
		folder, err := os.Open(path)
		must(err)
		t.Cleanup(func() { folder.Close() })
		return int(folder.Fd())
	}
	job := Job{From: open(from), To: open(to), MostBytes: 2000, Skips: func(name string, _ bool) bool {
		if next := filepath.Join(from, name, "big"); filepath.Base(name) == name {
			must(os.Rename(file, next))
			file = next
		}
		return false
	}}
	if _, err := job.Run(t.Context()); !errors.Is(err, errGrows) {
		t.Errorf("got %v", err)
	}
}
