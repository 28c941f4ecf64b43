package pool

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

// Whichever side wins, the forks are all there or none is, and the counts agree with the store.
func TestAForkThatMeetsTheEndOfItsParentIsWholeOrAbsent(t *testing.T) {
	p := openPool(t, 8)
	for name, end := range map[string]func(*Sandbox){
		"delete":  func(s *Sandbox) { _ = s.Delete() },
		"stop":    (*Sandbox).Stop,
		"restart": func(s *Sandbox) { _ = s.Restart() },
		"nothing": func(*Sandbox) {},
	} {
		parent, _, err := p.Ensure(owner, name, Settings{})
		if err == nil {
			_, err = parent.Execute(t.Context(), cellrunner.Cell{Code: "x = 1"})
		}
		if err != nil {
			t.Fatal(err)
		}
		var ending sync.WaitGroup
		forked := make(chan struct{})
		ending.Go(func() {
			for len(p.allSandboxes()) == 1 && !isClosed(forked) { // until the forks have their names
				time.Sleep(time.Millisecond)
			}
			end(parent)
		})
		forks, _, err := parent.Fork(t.Context(), ForkRequest{Count: 3})
		close(forked)
		ending.Wait()
		if (err == nil) != (len(forks) == 3) || name == "nothing" && err != nil {
			t.Fatalf("%s: %d forks, and %v", name, len(forks), err)
		}
		for _, s := range forks {
			if result, err := s.Execute(t.Context(), cellrunner.Cell{Code: "1"}); err != nil || !result.Success {
				t.Errorf("%s: a fork gave %+v, %v", name, result, err)
			}
		}
		for _, s := range append(forks, parent) {
			_ = s.Delete() // the parent may be gone
		}
		stored, _ := os.ReadDir(filepath.Join(p.store.Dir(), "sandboxes", owner))
		if left := len(stored) + len(p.allSandboxes()) + p.places.count() + p.accountOf(owner).kernels.count(); left > 0 {
			t.Fatalf("%s: %d folders, names or places are left", name, left)
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
