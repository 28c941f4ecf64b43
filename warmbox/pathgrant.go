package warmbox

import (
	"context"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// PathGrant is a file or folder of the host that has been checked. Only ResolvePath makes one.
type PathGrant struct {
	Path     string // the real path, to show to the person who grants it
	ReadOnly bool

	links []reaper.Link // those passed on the way to Path
}

// ResolvePath checks a path as CheckSource does, and records where it leads now.
func ResolvePath(path string, readOnly bool) (PathGrant, error) {
	resolved, links, err := access.ResolveMount(path, readOnly)
	return PathGrant{Path: resolved, ReadOnly: readOnly, links: links}, err
}

// AllowPath shows a file or folder at its real path in the boxes that start from now on.
func (l *Launcher) AllowPath(_ context.Context, grant PathGrant) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.policy.Mounts = append(l.policy.Mounts, Mount{Source: grant.Path, Target: grant.Path, ReadOnly: grant.ReadOnly})
	return nil
}
