package digest

import (
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

func TestAnIncompleteListOfFilesIsToldInBothForms(t *testing.T) {
	for _, truncated := range []bool{false, true} {
		d := Of(&cellrunner.Result{Success: true, FilesTruncated: truncated}, nil)
		if strings.Contains(d.Text, "more files may have changed") != truncated || d.Result.FilesTruncated != truncated {
			t.Errorf("with FilesTruncated %v, got %+v", truncated, d)
		}
	}
}

func TestOnlyTheLatestSavedOutputsAndTheUsersOwnFilesStay(t *testing.T) {
	workspace, err := warmbox.OpenWorkspace(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer workspace.Close()
	if err := workspace.WriteFile(spillFolder+"/0-mine.txt", nil); err != nil {
		t.Fatal(err)
	}
	var latest Digest
	for range maxSpillFiles + 5 {
		latest = Of(&cellrunner.Result{Stdout: strings.Repeat("x", maxSection+1)}, workspace)
	}
	files, err := workspace.List(spillFolder)
	if err != nil || len(files) != maxSpillFiles+3 || files[1].Path != spillFolder+"/0-mine.txt" ||
		!strings.Contains(latest.Text, files[len(files)-1].Path) {
		t.Fatalf("%d files are left: %v, %v", len(files), files, err)
	}
}
