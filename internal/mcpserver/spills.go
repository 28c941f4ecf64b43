package mcpserver

import (
	"fmt"
	"os"
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox"
)

const (
	spillFolder = ".kern-output"
	// Past either bound a server's oldest files are removed, but never those of the latest reply.
	maxSpillFiles = 100
	maxSpillBytes = 256 << 20
)

// spills keeps what is too large for a reply in workspace files, where tools and cells can read it.
type spills struct {
	workspace *warmbox.Workspace
	prefix    string // sets this server's files apart in a shared workspace
	made      int
	kept      []spill
	size      int
}

type spill struct {
	path string
	size int
}

func newSpills(workspace *warmbox.Workspace) *spills {
	return &spills{workspace: workspace, prefix: fmt.Sprintf("%s/%s-%d", spillFolder, time.Now().Format("20060102-150405"), os.Getpid())}
}

// save returns the words that tell a reader where the data went.
func (s *spills) save(name string, data []byte) (where string) {
	s.made++
	path := fmt.Sprintf("%s-%d-%s", s.prefix, s.made, name)
	if err := s.workspace.WriteFile(path, data); err != nil {
		return fmt.Sprintf("the whole could not be saved: %v", err)
	}
	_ = s.workspace.WriteFile(spillFolder+"/.gitignore", []byte("*\n")) // a courtesy only
	s.kept, s.size = append(s.kept, spill{path, len(data)}), s.size+len(data)
	return "the whole is in " + path
}

// prune runs before a reply is made.
func (s *spills) prune() {
	for len(s.kept) > maxSpillFiles || s.size > maxSpillBytes {
		_ = s.workspace.Remove(s.kept[0].path) // a cell may have moved it
		s.kept, s.size = s.kept[1:], s.size-s.kept[0].size
	}
}
