package hostfs

import (
	"fmt"
	"os"
	"sync"
	"testing"
)

func TestACacheFileIsNeverReplaced(t *testing.T) {
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	for round := range 50 {
		seen := make([]os.FileInfo, 8)
		var writers sync.WaitGroup
		for i := range seen {
			writers.Go(func() {
				path, _ := CacheFile("test", fmt.Sprint(round))
				seen[i], _ = os.Stat(path)
			})
		}
		writers.Wait()
		for _, info := range seen {
			if !os.SameFile(info, seen[0]) {
				t.Fatal("two writers got different files")
			}
		}
	}
}
