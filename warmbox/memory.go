package warmbox

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// resizeTimeout bounds the helper that resizes a box's folders, which waits for no device.
const resizeTimeout = 10 * time.Second

// Memory returns each box's limit in bytes: the last of SetMemory, the policy's, a profile's, or the default.
func (l *Launcher) Memory() int64 {
	memory, _ := l.system.forCommand(&Command{})
	return memory
}

// SetMemory raises or lowers the limit of the boxes that are running and of later ones: what enforces
// it, the cgroup files that libraries read, and the size of the folders in memory. It refuses a limit
// below what a box holds now, which would kill it. After an error the old limit stands.
func (l *Launcher) SetMemory(bytes int64) error {
	if bytes < minMemory {
		return errTooLittleMemory
	}
	s := &l.system
	s.mu.Lock()
	defer s.mu.Unlock()
	for b := range s.boxes {
		if bytes >= s.memory {
			break
		}
		if used := b.Usage().Memory; used > bytes {
			return access.Refusef("a box holds %s now, and would be killed: free some memory or restart first", units.FormatSize(used))
		}
	}
	apply := func(limit int64) error {
		return cmp.Or(append(s.change(func(b *Box) error { return b.setMemory(limit) }), l.engine.SetMemory(limit))...)
	}
	if err := apply(bytes); err != nil {
		_ = apply(s.memory) // it fails only where the new limit did too
		return err
	}
	s.memory = bytes
	return nil
}

// setMemory is called with the lock of the launcher's systemState held. It does nothing to a box that has ended.
func (b *Box) setMemory(bytes int64) error {
	if b.watchdog.MemoryLimit() == bytes {
		return nil
	}
	if err := b.cgroup.SetMemory(bytes); err != nil && !b.cgroup.IsGone() {
		return access.Refusef("a cgroup holds the box's memory, and cannot be changed (%v): start again with --memory", err)
	}
	b.watchdog.SetMemoryLimit(bytes)
	folders, err := b.procs.OpenInMemory()
	if err != nil || len(folders) == 0 {
		return err
	}
	defer reaper.CloseAll(folders)
	ctx, cancel := context.WithTimeout(context.Background(), resizeTimeout)
	defer cancel()
	if err := b.inside.Resize(ctx, folders, plan.FolderSize(bytes)); !errors.Is(err, errEnded) {
		return err
	}
	return nil
}
