package warmbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/quickcall"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// A guard is a mount, and Linux takes a mount out of a box when the host removes or replaces its mount
// point, as `rm -rf .venv` does. This file puts such guards back.

const (
	// patrolEvery is how often a box that has been used is checked between calls of Reguard.
	patrolEvery    = time.Second
	reguardTimeout = 30 * time.Second
	maxNotices     = 16
)

// patrol is a box's state for Reguard. The lock of its boxFiles guards it.
type patrol struct {
	used  bool
	added []plan.Mount   // the repositories that appeared before its first use
	stuck []string       // the host's paths that could not be guarded again, which the user has been told
	timer *time.Timer    // nil while there is nothing to check
	disk  quickcall.Disk // where the guarded paths are, once it has been used
	tell  func(string)
}

// notices are messages for the user that arise after a launcher has been made.
type notices struct {
	mu      sync.Mutex
	waiting []string
}

func (n *notices) add(text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.waiting) < maxNotices && !slices.Contains(n.waiting, text) {
		n.waiting = append(n.waiting, text)
	}
}

// Notices returns, each once, the messages for the user about guards that running boxes have lost.
func (l *Launcher) Notices() []string {
	l.notices.mu.Lock()
	defer l.notices.mu.Unlock()
	waiting := l.notices.waiting
	l.notices.waiting = nil
	return waiting
}

// Reguard makes read-only again what the host has replaced since the box started, such as a rebuilt
// environment. Call it before the box is given code to run. From then on it also happens every second.
// It takes a few system calls for each guarded path, unless one has been replaced.
func (b *Box) Reguard() {
	f := b.files
	f.mu.Lock()
	defer f.mu.Unlock()
	sentries := slices.Concat(f.plan.Sentries, f.patrol.added)
	if len(sentries) > 0 || !f.patrol.used && len(f.plan.Repositories) > 0 {
		if errors.Is(b.restoreGuards(sentries), errEnded) {
			return
		}
	}
	f.patrol.used = true
	switch {
	case len(sentries)+len(f.patrol.added) == 0:
	case f.patrol.timer == nil:
		var sources []string
		for _, m := range slices.Concat(f.plan.Sentries, f.patrol.added) {
			sources = append(sources, m.Source)
		}
		f.patrol.disk = quickcall.DiskAt(sources...)
		f.patrol.timer = time.AfterFunc(patrolEvery, b.Reguard)
	default:
		f.patrol.timer.Reset(patrolEvery)
	}
}

// restoreGuards is called with the lock of b.files held. It tells the user of any failure but errEnded.
func (b *Box) restoreGuards(sentries []plan.Mount) error {
	p := &b.files.patrol
	root, err := b.procs.LocateRoot()
	if err != nil && b.isEnding() {
		return errEnded
	} else if err != nil {
		p.tell(fmt.Sprintf("What is read-only in the sandbox could not be checked (%v). "+
			"If you have rebuilt a repository or an environment in the workspace, restart the kernel.", err))
		return nil
	}
	defer p.disk.Release(root)
	isExposed := func(m plan.Mount) bool {
		readOnly, err := p.isReadOnly(root, m.Target)
		return !readOnly && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR)
	}
	if !p.used {
		for _, m := range b.files.plan.Repositories {
			if isExposed(m) && !slices.Contains(sentries, m) && plan.CanGuard(m.Source) {
				p.added, sentries = append(p.added, m), append(sentries, m)
			}
		}
	}
	exposed := slices.DeleteFunc(sentries, func(m plan.Mount) bool { return !isExposed(m) })
	if len(exposed) == 0 {
		return nil
	}
	err = b.mountAgain(root, exposed)
	if errors.Is(err, errEnded) {
		return err
	}
	for _, m := range exposed {
		switch _, unseen := p.isReadOnly(root, m.Target); {
		case !isExposed(m):
			if p.used {
				p.tell(fmt.Sprintf("%q was replaced outside the sandbox, and is read-only again. "+
					"Code that was running at that moment could have changed it.", m.Source))
			}
		case err == nil && errors.Is(unseen, unix.EACCES): // the closed folder above it is read-only now
		case !slices.Contains(p.stuck, m.Source):
			p.stuck = append(p.stuck, m.Source)
			p.tell(fmt.Sprintf("%q cannot be kept read-only in the running sandbox (%v), so cells can change it. "+
				"Check what it is, and restart the kernel.", m.Source, cmp.Or(err, unseen, errNoFileOrFolder)))
		}
	}
	return nil
}

var errNoFileOrFolder = errors.New("it is no plain file or folder")

// mountAgain adds the mounts that a new box would have at and above the exposed paths, where this one lacks them.
func (b *Box) mountAgain(root int, exposed []plan.Mount) error {
	fresh, err := plan.New(b.files.request)
	if err != nil {
		return err
	}
	var change plan.Change
	var tops []string
	for _, m := range fresh.Mounts {
		leads := slices.ContainsFunc(exposed, func(sentry plan.Mount) bool { return hostfs.Within(sentry.Target, m.Target) })
		if !hostfs.WithinAny(m.Target, tops...) {
			if !leads {
				continue
			}
			if readOnly, _ := b.files.patrol.isReadOnly(root, m.Target); (readOnly || !m.ReadOnly) && isMount(root, m.Target) {
				continue
			}
		}
		change.Mounts, tops = append(change.Mounts, m), append(tops, m.Target)
	}
	if len(change.Mounts) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), reguardTimeout)
	defer cancel()
	return b.change(ctx, change)
}

// isEnding reports whether PID 1 is exiting, which leaves it no list of mounts.
func (b *Box) isEnding() bool {
	mounts, err := b.procs.OpenInit("mounts")
	reaper.CloseAll([]int{mounts})
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH) || errors.Is(err, unix.EINVAL)
}

const followNoLink = unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS

// isReadOnly tells of a path in a box, whose root folder is root.
func (p *patrol) isReadOnly(root int, path string) (bool, error) {
	fd, err := p.disk.Locate(root, "."+path, followNoLink)
	if err != nil {
		return false, err
	}
	defer p.disk.Release(fd)
	var system unix.Statfs_t
	err = p.disk.Fstatfs(fd, &system)
	return err == nil && system.Flags&unix.ST_RDONLY != 0, err
}

func isMount(root int, path string) bool {
	fd, err := quickcall.Disk{}.Locate(root, "."+path, followNoLink)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var st unix.Statx_t
	return unix.Statx(fd, "", unix.AT_EMPTY_PATH, 0, &st) == nil && st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}
