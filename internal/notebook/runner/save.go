package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kern-kernel/kern-kernel/internal/notebook"
)

// Target is one place that the notebook is saved to.
type Target struct {
	Name string
	// Render gives the content. It must not keep nb.
	Render func(nb *notebook.Notebook, o Outcome) []byte
	// Write stores the content; final is set for the run's last save.
	Write func(content []byte, final bool) error
	// FinalOnly leaves the target out of the saves before the last.
	FinalOnly bool
}

// render returns the content of each target that is due, and nil for the others.
func (r *run) render(final bool) [][]byte {
	r.record.mu.Lock()
	defer r.record.mu.Unlock()
	if !r.record.changed || len(r.Targets) == 0 {
		return nil
	}
	r.record.changed = false
	r.record.widgets.store(r.record.nb.Metadata)
	contents := make([][]byte, len(r.Targets))
	for i, target := range r.Targets {
		if final || !target.FinalOnly {
			contents[i] = target.Render(r.record.nb, r.outcome)
		}
	}
	return contents
}

// autosave warns of the first failure only, and goes on: there may be room again by the end.
func (r *run) autosave() {
	for i, content := range r.render(false) {
		if content == nil {
			continue
		}
		if err := r.Targets[i].Write(content, false); err != nil && !r.warned {
			r.warned = true
			r.Watcher.Warn(fmt.Sprintf("cannot save %s: %v; will try again", r.Targets[i].Name, err))
		}
	}
}

func (r *run) finalSave() (failures error) {
	for i, content := range r.render(true) {
		target := r.Targets[i]
		if err := target.Write(content, true); err != nil {
			failures = errors.Join(failures, fmt.Errorf("cannot save %s: %w%s", target.Name, err, rescue(target.Name, content)))
		}
	}
	return failures
}

// rescue keeps content in the temporary folder, and returns the words that say where.
func rescue(name string, content []byte) string {
	f, err := os.CreateTemp("", "kern-rescued-*"+filepath.Ext(name))
	if err != nil {
		return ""
	}
	_, err = f.Write(content)
	if errors.Join(err, f.Close()) != nil {
		_ = os.Remove(f.Name())
		return ""
	}
	return "; saved it as " + f.Name() + " instead"
}
