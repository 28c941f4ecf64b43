package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/join"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

const (
	// socketBuffer bounds the kernel's memory for a socket in a box, which no limit of the box's counts.
	socketBuffer = 256 << 10
	backlog      = 1024
)

// The kinds of socket.
var (
	tcp4    = join.Socket{Family: unix.AF_INET, Type: unix.SOCK_STREAM}
	tcp6    = join.Socket{Family: unix.AF_INET6, Type: unix.SOCK_STREAM}
	udp4    = join.Socket{Family: unix.AF_INET, Type: unix.SOCK_DGRAM}
	routing = join.Socket{Family: unix.AF_NETLINK, Type: unix.SOCK_RAW, Protocol: unix.NETLINK_ROUTE}
)

// sockets opens sockets in a box. Each entry into the box costs a fork, so it opens several at a
// time. Its owner locks it.
type sockets struct {
	box    *join.Box
	unused map[join.Socket][]int
}

func (s *sockets) take(ctx context.Context, kind join.Socket) (int, error) {
	if len(s.unused[kind]) == 0 {
		if err := s.refill(ctx); err != nil {
			return -1, err
		}
	}
	fd := s.unused[kind][0]
	s.unused[kind] = s.unused[kind][1:]
	if fd < 0 {
		return -1, unix.EAFNOSUPPORT
	}
	return fd, nil
}

func (s *sockets) refill(ctx context.Context) error {
	var kinds []join.Socket
	for kind, count := range map[join.Socket]int{tcp4: 8, tcp6: 4, udp4: 1, routing: 1} {
		for range count - len(s.unused[kind]) {
			kinds = append(kinds, kind)
		}
	}
	opened, err := s.box.Sockets(ctx, kinds...)
	if s.unused == nil {
		s.unused = map[join.Socket][]int{}
	}
	for i, fd := range opened {
		s.unused[kinds[i]] = append(s.unused[kinds[i]], fd)
	}
	return err
}

func (s *sockets) close() {
	for _, unused := range s.unused {
		reaper.CloseAll(unused)
	}
	s.unused = nil
}

func socketAddress(at netip.AddrPort) unix.Sockaddr {
	if at.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	return &unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())}
}

// stream returns a TCP socket of the address's family. The caller closes the file.
func (s *sockets) stream(ctx context.Context, address netip.Addr) (int, *os.File, error) {
	kind := tcp6
	if address.Is4() {
		kind = tcp4
	}
	fd, err := s.take(ctx, kind)
	if err != nil {
		return -1, nil, err
	}
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, socketBuffer)
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, socketBuffer)
	return fd, os.NewFile(uintptr(fd), "socket"), nil
}

// listen first makes an address that is not of the loopback one of the box's own.
func (s *sockets) listen(ctx context.Context, at netip.AddrPort) (net.Listener, error) {
	if !at.Addr().IsLoopback() {
		if err := s.configure(ctx, localRoute(at.Addr())); err != nil {
			return nil, err
		}
	}
	fd, file, err := s.stream(ctx, at.Addr())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	_ = unix.SetsockoptInt(fd, unix.SOL_IP, unix.IP_FREEBIND, 1) // for IPv6, a route is not enough
	if err := unix.Bind(fd, socketAddress(at)); err != nil {
		return nil, err
	}
	if err := unix.Listen(fd, backlog); err != nil {
		return nil, err
	}
	return net.FileListener(file)
}

func (s *sockets) listenUDP(ctx context.Context, at netip.AddrPort) (net.PacketConn, error) {
	fd, err := s.take(ctx, udp4)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	if err := unix.Bind(fd, socketAddress(at)); err != nil {
		return nil, err
	}
	return net.FilePacketConn(file)
}

// connect uses up a socket that stream returned.
func connect(file *os.File, to netip.AddrPort, deadline time.Time) (*net.TCPConn, error) {
	defer file.Close()
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	_ = file.SetDeadline(deadline)
	var failure error
	err = raw.Write(func(fd uintptr) bool {
		failure = unix.Connect(int(fd), socketAddress(to)) // a repeated call tells how the first one went
		return !errors.Is(failure, unix.EINPROGRESS) && !errors.Is(failure, unix.EALREADY)
	})
	if err := cmp.Or(err, failure); err != nil {
		return nil, err
	}
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	stream, _ := conn.(*net.TCPConn)
	if fmt.Sprint(conn.LocalAddr()) == fmt.Sprint(conn.RemoteAddr()) { // nothing listens, and it met itself
		reset(stream)
		return nil, unix.ECONNREFUSED
	}
	return stream, nil
}

// prepareBox makes the box's resolvers use the name server on its loopback.
func (s *sockets) prepareBox(ctx context.Context, image bool) error {
	// With AI_ADDRCONFIG, getaddrinfo gives only the families in which the box has an address
	// other than localhost's.
	if err := s.configure(ctx, ownAddress(standIns().Addr())); err != nil {
		return fmt.Errorf("cannot set up the box's network: %w", err)
	}
	_ = s.configure(ctx, ownAddress(netip.MustParseAddr("fd6b:6572:6e00::1"))) // IPv6 may be off
	if !image {
		return nil
	}
	// An image may name a server that the box cannot reach.
	path, err := hostfs.CacheFile("resolver", "nameserver 127.0.0.1\n")
	var st unix.Stat_t
	if err := cmp.Or(err, unix.Stat(path, &st)); err != nil {
		return fmt.Errorf("cannot write the box's resolv.conf: %w", err)
	}
	mount := reaper.Mount{Source: path, Target: "/etc/resolv.conf", ReadOnly: true, Device: st.Dev, Inode: st.Ino}
	// A link there leads to what a service would have written. With no file, resolvers ask 127.0.0.1.
	if err := s.box.Apply(ctx, join.Change{Mounts: []reaper.Mount{mount}}); !errors.Is(err, unix.ELOOP) {
		return err
	}
	return nil
}
