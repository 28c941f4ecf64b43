package mcpserver

import (
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/jsonio"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

func TestAnIncompleteListOfFilesIsToldInBothForms(t *testing.T) {
	workspace, err := warmbox.OpenWorkspace(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer workspace.Close()
	for _, truncated := range []bool{false, true} {
		reply := newReply(&cellrunner.Result{Success: true, FilesTruncated: truncated}, newSpills(workspace), nil)
		data, err := jsonio.Marshal(reply)
		if err != nil {
			t.Fatal(err)
		}
		for _, sign := range []string{"more files may have changed", `"files_truncated":`} {
			if strings.Contains(string(data), sign) != truncated {
				t.Errorf("with FilesTruncated %v, looked for %s in %s", truncated, sign, data)
			}
		}
	}
}
