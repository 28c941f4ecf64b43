package digest

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox"
)

const (
	spillFolder = ".kern-output"
	// Past either bound the oldest files are removed, but never those of the latest digest.
	maxSpillFiles = 100
	maxSpillBytes = 256 << 20
)

// spills keeps what is too large for one digest in workspace files, where tools and cells can read it.
type spills struct {
	workspace *warmbox.Workspace // nil keeps nothing
	begun     bool
}

// save returns the words that tell a reader where the data went.
func (s *spills) save(name string, data []byte) (where string) {
	if s.workspace == nil {
		return "the whole is in the result"
	}
	if !s.begun {
		s.begun = true
		s.prune()
		_ = s.workspace.WriteFile(spillFolder+"/.gitignore", []byte("*\n")) // a courtesy only
	}
	now := time.Now()
	file := fmt.Sprintf("%s/%s-%09d-%s", spillFolder, now.Format("20060102-150405"), now.Nanosecond(), name)
	if err := s.workspace.WriteFile(file, data); err != nil {
		return fmt.Sprintf("the whole could not be saved: %v", err)
	}
	return "the whole is in " + file
}

// prune removes only files that are named as save names them. Their names sort by age.
func (s *spills) prune() {
	ours := regexp.MustCompile(`^\d{8}-\d{6}-\d+-`)
	files, _ := s.workspace.List(spillFolder) // if it cannot be read, saving says why
	count, size := 0, int64(0)
	for _, file := range slices.Backward(files) {
		if !ours.MatchString(path.Base(file.Path)) {
			continue
		}
		count, size = count+1, size+file.Size
		if count > maxSpillFiles || size > maxSpillBytes {
			_ = s.workspace.Remove(file.Path) // a cell may have moved it
		}
	}
}
