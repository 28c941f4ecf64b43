package hostfs

import (
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
)

func TestTraceAgreesWithTheKernel(t *testing.T) {
	base := t.TempDir()
	boxtest.PutFile(t, base+"/a/b/c", "")
	boxtest.PutLink(t, base+"/up", "a/b/..")
	boxtest.PutLink(t, base+"/deep", base+"/a/b")
	boxtest.PutLink(t, base+"/a/b/back", "../../deep/..")
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "up", "deep", "back", "..", ".", ""}), 0, 6).Draw(t, "names")
		path := base + "/" + strings.Join(names, "/")
		want, wantErr := os.Stat(path)
		resolved, _, err := Trace(path)
		if (err == nil) != (wantErr == nil) || err == nil && !os.SameFile(want, boxtest.Must(os.Lstat(resolved))) {
			t.Fatalf("%s gave %s, %v", path, resolved, err)
		}
	})
}
