package snapshot

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/workspace"
)

func TestRestoreClearsOnlyWhatAKilledOneUnpacked(t *testing.T) {
	precious := workspace.TempPrefix + "placing"
	w := workspaceWith(t, boxtest.FileTree{workspace.TempPrefix + "unpacking/0": "half", precious + "/replaced-0": "mine"})

	// Another restore has unpacked a file, and waits for the end of its archive.
	archive, feed := io.Pipe()
	done := make(chan error)
	go func() {
		_, err := Restore(w, archive)
		done <- err
	}()
	_, err := io.WriteString(feed, archiveOf(t, fileMember("slow", "1")))
	boxtest.RequireOK(t, err)
	boxtest.Eventually(t, "the file is unpacked", func() bool {
		unpacked := boxtest.Must(filepath.Glob(filepath.Join(w.Dir(), workspace.TempPrefix+"*", "0")))
		return len(unpacked) == 1 && hostfs.ReadSmall(unpacked[0]) == "1"
	})

	_, err = Restore(w, strings.NewReader(archiveOf(t, fileMember("quick", "2"))))
	boxtest.RequireOK(t, err)
	feed.Close()
	boxtest.RequireOK(t, <-done)
	boxtest.RequireFileTree(t, w.Dir(), boxtest.FileTree{"slow": "1", "quick": "2", precious: "<folder>", precious + "/replaced-0": "mine"})
}
