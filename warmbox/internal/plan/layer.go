package plan

import (
	"errors"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// layered returns mounts with all that they show of the workspace taken from r.Layer, if there is one.
// The workspace is also covered inside a folder that holds it, so that no name leads to the real one.
func (r *Request) layered(mounts []Mount) []Mount {
	if r.Layer == nil {
		return mounts
	}
	all := slices.Clone(mounts)
	for _, m := range mounts {
		target := rebase(r.Workspace, m.Source, m.Target)
		if m.Source != r.Workspace && hostfs.Within(r.Workspace, m.Source) && !isCovered(target, m, mounts) {
			all = append(all, Mount{Source: r.Workspace, Target: target, ReadOnly: m.ReadOnly})
		}
	}
	var kept []Mount
	for _, m := range all {
		if m.Source == r.Workspace && r.DepsReadOnly { // guards looks on the host, where it may not exist
			kept = append(kept, Mount{Source: filepath.Join(r.Layer.Workspace(), layout.Deps), Target: filepath.Join(m.Target, layout.Deps), ReadOnly: true})
		}
		if hostfs.Within(m.Source, r.Workspace) {
			m.Source = rebase(m.Source, r.Workspace, r.Layer.Workspace())
		}
		if !r.lacks(m.Source) {
			kept = append(kept, m)
		}
	}
	return kept
}

// lacks reports whether path is in the layer's workspace but missing, as when the host made it later.
func (r *Request) lacks(path string) bool {
	if !r.Layer.Holds(path) {
		return false
	}
	fd, err := r.Layer.Open(path)
	reaper.CloseAll([]int{fd})
	return errors.Is(err, unix.ENOENT)
}

// workspaceFiles returns the host's path of the files that the box sees as its workspace.
func (r *Request) workspaceFiles() string {
	if r.Layer == nil {
		return r.Workspace
	}
	return r.Layer.Workspace()
}

// openSource returns a handle of a mount's source, and follows no link.
func (p *Plan) openSource(path string) (int, error) {
	if p.Layer.Holds(path) {
		return p.Layer.Open(path)
	}
	return reaper.OpenPath(path)
}
