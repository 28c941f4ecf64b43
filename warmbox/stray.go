package warmbox

import (
	"path"
	"slices"
	"sync"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/private"
)

// Stray is a file that a box saved in a folder of its own, under a path that looks like the user's.
type Stray struct {
	Path   string // as the box sees it
	Stored string // where the host keeps it; "" if it ends with the box
	// Nearby says that it is below a folder that leads to the workspace or a grant, as ../out does.
	// Otherwise it is elsewhere in the home.
	Nearby bool
}

// strays finds a launcher's first stray file of each kind.
type strays struct {
	mu      sync.Mutex // no other lock is taken under it
	watches []strayWatch
	found   []Stray       // not yet taken
	seen    map[bool]bool // by Stray.Nearby
}

type strayWatch struct {
	*private.Watch
	box          *Box
	path, stored string // of the private folder
	nearby       bool
	skip         []string // folders that have watches of their own
}

// Strays returns the files that were not where a cell may have meant them to go, each once. It gives
// only the first that is Nearby and the first that is not. Hidden files, such as caches, do not count.
// It looks only at the boxes' own folders, and takes microseconds while those do not change.
func (l *Launcher) Strays() []Stray {
	s := &l.strays
	s.mu.Lock()
	defer s.mu.Unlock()
	s.check(nil)
	found := s.found
	s.found = nil
	return found
}

// watch starts on a new box. handles are those of its private folders, and stay open until end.
func (s *strays) watch(b *Box, handles []int) {
	files := b.files
	lookalikes := files.plan.Lookalikes()
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, folder := range files.plan.Private {
		w := strayWatch{box: b, path: folder.Path}
		if i == 0 && files.home != nil {
			w.stored = folder.Source
			whole := w
			whole.Watch = private.NewWatch(handles[i], ".", files.started)
			whole.skip = slices.DeleteFunc(slices.Clone(lookalikes), func(dir string) bool { return path.Dir(dir) != folder.Path })
			s.watches = append(s.watches, whole)
		}
		for _, dir := range lookalikes {
			if path.Dir(dir) == folder.Path {
				w.Watch, w.nearby = private.NewWatch(handles[i], path.Base(dir), files.started), true
				s.watches = append(s.watches, w)
			}
		}
	}
}

// end takes a last look at a box whose processes have gone.
func (s *strays) end(b *Box) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.check(b)
}

// check looks at every box, or at the one that has ended, and drops the watches that are done.
func (s *strays) check(ended *Box) {
	s.watches = slices.DeleteFunc(s.watches, func(w strayWatch) bool {
		if !s.seen[w.nearby] && (ended == nil || w.box == ended) {
			s.look(w)
		}
		done := s.seen[w.nearby] || w.box == ended
		if done {
			w.Close()
		}
		return done
	})
}

func (s *strays) look(w strayWatch) {
	for _, name := range w.Saved() {
		if found := path.Join(w.path, name); !hostfs.WithinAny(found, w.skip...) {
			s.found = append(s.found, Stray{Path: found, Stored: hostfs.Under(w.stored, name), Nearby: w.nearby})
			s.seen[w.nearby] = true
			return
		}
	}
}
