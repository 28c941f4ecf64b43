package warmbox

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
)

// ErrNotListening says that no process of a box listens on a port.
var ErrNotListening = errors.New("nothing in the box listens on that port")

// CheckPort refuses a number that is no TCP port.
func CheckPort(port int) error {
	if port < 1 || port > math.MaxUint16 {
		return access.Refusef("%d is not a port; give a number from 1 to %d", port, math.MaxUint16)
	}
	return nil
}

// Dial connects to a process of the box that listens on a TCP port of 127.0.0.1, ::1 or every address.
// It reaches no other program, also where the box shares the host's network.
func (b *Box) Dial(ctx context.Context, port int) (net.Conn, error) {
	if err := CheckPort(port); err != nil {
		return nil, err
	}
	if b.uplink.gateway == nil {
		return b.dialShared(ctx, port)
	}
	conn, err := b.uplink.gateway.Dial(port)
	switch {
	case err == nil:
		return conn, nil
	case errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE):
		return nil, fmt.Errorf("cannot connect to the box (see `ulimit -n`): %w", err)
	}
	return nil, ErrNotListening
}

// dialShared connects on the host's own network, if every socket that could take the connection is the
// box's, before and after.
func (b *Box) dialShared(ctx context.Context, port int) (net.Conn, error) {
	before, err := listenersOn(port)
	if err != nil {
		return nil, err
	}
	held := b.procs.Sockets()
	for _, address := range []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()} {
		takers := takersOf(address, before)
		if len(takers) == 0 || slices.ContainsFunc(takers, func(inode uint64) bool { return !held[inode] }) {
			continue
		}
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", netip.AddrPortFrom(address, uint16(port)).String())
		if err != nil {
			continue
		}
		if after, err := listenersOn(port); err == nil && slices.Equal(takers, takersOf(address, after)) {
			return conn, nil
		}
		conn.Close()
	}
	return nil, ErrNotListening
}

func listenersOn(port int) ([]parse.Listener, error) {
	table, err := os.ReadFile("/proc/self/net/tcp")
	if err != nil {
		return nil, fmt.Errorf("cannot tell whose port %d is: %w", port, err)
	}
	table6, err := os.ReadFile("/proc/self/net/tcp6")
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("cannot tell whose port %d is: %w", port, err)
	}
	all := parse.Listeners(string(table) + string(table6))
	return slices.DeleteFunc(all, func(l parse.Listener) bool { return int(l.At.Port()) != port }), nil
}

// takersOf returns the inodes of the listeners that a connection to address may reach, in order.
func takersOf(address netip.Addr, listeners []parse.Listener) (inodes []uint64) {
	for _, l := range listeners {
		at := l.At.Addr().Unmap()
		if at == address || at.IsUnspecified() && (at.Is6() || address.Is4()) {
			inodes = append(inodes, l.Inode)
		}
	}
	slices.Sort(inodes)
	return inodes
}
