package warmbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
)

// Workspace returns the real path of the folder that new boxes get as their workspace.
func (l *Launcher) Workspace() string { return l.paths.current().workspace }

// FollowWorkspace tells the launcher that the host has moved the workspace to dir. Boxes then see
// it there, with its guards, and its old path still leads to it in them. If dir is the path that it
// has, another folder has taken its place, which only later boxes get.
func (l *Launcher) FollowWorkspace(ctx context.Context, dir string) error {
	dir, _, err := access.ResolveSource(dir)
	if err != nil {
		return fmt.Errorf("workspace: %w", err)
	}
	l.paths.mu.Lock()
	defer l.paths.mu.Unlock()
	next := *l.paths.now
	if dir == next.workspace {
		guarded, warnings := plan.FindGuarded([]string{dir}, nil)
		next.guarded, next.warnings = slices.Concat(next.guarded, guarded), warnings
		next.hideCredentials(dir, l.policy.Layer == nil)
		for _, warning := range next.warnings {
			l.notices.add(warning)
		}
		l.paths.now = &next
		return nil
	}
	move := plan.Move{From: next.workspace, To: dir}
	next.workspace, next.grants = dir, move.Grants(next.grants)
	for _, paths := range []*[]string{&next.writable, &next.guarded, &next.programs, &next.hidden} {
		*paths = move.Paths(*paths)
	}
	l.paths.now = &next
	for b := range l.paths.boxes {
		if err := b.follow(ctx, &next); err != nil && !errors.Is(err, errEnded) {
			l.notices.add(fmt.Sprintf("A running box cannot see the workspace at its new path (%v). Restart the kernel to get that.", err))
		}
	}
	return nil
}
