// Package join changes a running box from the host: it adds mounts and links, and opens sockets in
// the box's network. It needs no privilege, and nothing from the box's processes.
//
// Each operation forks a helper, which joins the user namespace that owns the box's mounts or
// network, and makes the few system calls that must be made from there. The helper stays in the
// host's PID namespace, so the box cannot see, trace or signal it. No path is resolved through a link.
package join

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// ErrEnded says that the box has ended, so that there is nothing to change.
var ErrEnded = errors.New("the box has ended")

// Box is a running box. It holds no descriptor between calls, and is safe for concurrent use.
type Box struct {
	open func(name string) (int, error)

	mu     sync.Mutex      // held for a whole Apply; open is called under it
	covers map[uint64]bool // the devices of the file systems that cover made
}

// New returns the box whose PID 1 has the files that open opens, such as "ns/mnt".
func New(open func(name string) (int, error)) *Box {
	return &Box{open: open, covers: map[uint64]bool{}}
}

// Socket is a kind of socket, as socket(2) takes it.
type Socket struct{ Family, Type, Protocol int }

// Sockets opens non-blocking sockets in the box's network, which the caller closes. A kind whose
// family this kernel lacks gives -1. The host's user owns the box's namespaces, so it may bind these
// sockets to any port, and configure the box's network through a netlink socket.
func (b *Box) Sockets(ctx context.Context, kinds ...Socket) ([]int, error) {
	var sockets []int
	err := b.enter(ctx, "net", func(h *helper, network int) error {
		if _, err := h.call(unix.SYS_SETNS, network, unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("cannot join the box's network: %w", err)
		}
		for _, kind := range kinds {
			fd, err := h.call(unix.SYS_SOCKET, kind.Family, kind.Type|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, kind.Protocol)
			if err != nil && !errors.Is(err, unix.EAFNOSUPPORT) {
				return fmt.Errorf("cannot open a socket in the box: %w", err)
			}
			sockets = append(sockets, fd)
		}
		return nil
	})
	if err != nil {
		reaper.CloseAll(sockets)
		return nil, err
	}
	return sockets, nil
}

// enter runs work with a helper that has every capability over the box's namespace of that kind,
// and has not joined it yet.
func (b *Box) enter(ctx context.Context, kind string, work func(h *helper, namespace int) error) error {
	namespace, err := b.open("ns/" + kind)
	if err != nil {
		return b.openFailure(err)
	}
	defer unix.Close(namespace)
	if isOurs(namespace, kind) {
		return fmt.Errorf("the box has no %s namespace of its own", kind)
	}
	owner, err := outermostOwner(namespace)
	if err != nil {
		return fmt.Errorf("cannot find the box's user namespace: %w", err)
	}
	defer unix.Close(owner)
	return withHelper(ctx, func(h *helper) error {
		if !isOurs(owner, "user") {
			if _, err := h.call(unix.SYS_SETNS, owner, unix.CLONE_NEWUSER); err != nil {
				return fmt.Errorf("cannot join the box's user namespace: %w", err)
			}
			if err := h.dieWithHost(); err != nil { // new credentials may have cleared it
				return err
			}
		}
		return work(h, namespace)
	})
}

// outermostOwner opens the user namespace that owns a namespace. For a nested box it opens that of the
// outermost one, in which the builder made its file systems.
func outermostOwner(namespace int) (int, error) {
	owner, err := unix.IoctlRetInt(namespace, unix.NS_GET_USERNS)
	for err == nil && !isOurs(owner, "user") {
		var parent int
		parent, err = unix.IoctlRetInt(owner, unix.NS_GET_PARENT)
		if err == nil && isOurs(parent, "user") {
			return owner, unix.Close(parent)
		}
		_ = unix.Close(owner)
		owner = parent
	}
	return owner, err
}

// openFailure tells a box that has ended from one that cannot be entered. The kernel gives EACCES
// for both, but only a process that is not exiting has a list of mounts.
func (b *Box) openFailure(err error) error {
	mounts, again := b.open("mounts")
	reaper.CloseAll([]int{mounts})
	if errors.Is(again, unix.ENOENT) || errors.Is(again, unix.ESRCH) || errors.Is(again, unix.EINVAL) {
		return ErrEnded
	}
	return fmt.Errorf("cannot open the box's namespaces: %w", err)
}

// isOurs reports whether this program is in the namespace.
func isOurs(namespace int, kind string) bool {
	var theirs, ours unix.Stat_t
	return unix.Fstat(namespace, &theirs) == nil && unix.Stat("/proc/self/ns/"+kind, &ours) == nil &&
		theirs.Dev == ours.Dev && theirs.Ino == ours.Ino
}
