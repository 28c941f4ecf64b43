package warmbox

import (
	"io"
	"path/filepath"
	"strings"
	"testing"
)

func TestRestoreClearsOnlyWhatAKilledOneUnpacked(t *testing.T) {
	precious := draftPrefix + "placing"
	w := workspaceWith(t, fileTree{draftPrefix + "unpacking/0": "half", precious + "/replaced-0": "mine"})

	// Another restore has unpacked a file, and waits for the end of its archive.
	archive, feed := io.Pipe()
	done := make(chan error)
	go func() {
		_, err := w.Restore(archive)
		done <- err
	}()
	_, err := io.WriteString(feed, archiveOf(t, fileMember("slow", "1")))
	requireOK(t, err)
	eventually(t, "the file is unpacked", func() bool {
		unpacked := must(filepath.Glob(filepath.Join(w.Dir(), draftPrefix+"*", "0")))
		return len(unpacked) == 1 && readSmall(unpacked[0]) == "1"
	})

	_, err = w.Restore(strings.NewReader(archiveOf(t, fileMember("quick", "2"))))
	requireOK(t, err)
	feed.Close()
	requireOK(t, <-done)
	requireFileTree(t, w.Dir(), fileTree{"slow": "1", "quick": "2", precious: "<folder>", precious + "/replaced-0": "mine"})
}
