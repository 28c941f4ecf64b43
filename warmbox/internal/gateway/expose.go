package gateway

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/egress"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/join"
)

// acceptTimeout bounds the wait for a server in a box whose queue is full.
const acceptTimeout = 5 * time.Second

// exposed holds the ports that this process has exposed. A port can be bound only once, and a server
// has a Network for each of its sandboxes, spares included, so they share it.
var exposed struct {
	mu    sync.Mutex
	ports map[int]*entrance
}

// entrance is one exposed port. It owns its listeners, and the goroutines that working counts.
type entrance struct {
	port      int
	listeners []net.Listener
	slots     chan struct{} // one for each connection
	working   sync.WaitGroup

	// Guarded by exposed.mu.
	networks []*Network
	last     *Gateway // the box that took the last connection
}

func expose(port int, n *Network) error {
	exposed.mu.Lock()
	defer exposed.mu.Unlock()
	e := exposed.ports[port]
	if e == nil {
		listeners, err := listenOnHost(port)
		if err != nil {
			return err
		}
		e = &entrance{port: port, listeners: listeners, slots: make(chan struct{}, maxConnections)}
		for _, listener := range listeners {
			e.working.Go(func() { acceptAll(listener, &e.working, e.serve) })
		}
		if exposed.ports == nil {
			exposed.ports = map[int]*entrance{}
		}
		exposed.ports[port] = e
	}
	e.networks = append(e.networks, n)
	return nil
}

func withdraw(port int, n *Network) {
	exposed.mu.Lock()
	e := exposed.ports[port]
	e.networks = slices.DeleteFunc(e.networks, func(other *Network) bool { return other == n })
	unused := len(e.networks) == 0
	if unused {
		delete(exposed.ports, port)
		closeListeners(e.listeners)
	}
	exposed.mu.Unlock()
	if unused {
		e.working.Wait()
	}
}

func closeListeners(listeners []net.Listener) {
	for _, listener := range listeners {
		listener.Close()
	}
}

// listenOnHost listens on both addresses of localhost, or on the one that the host has.
func listenOnHost(port int) ([]net.Listener, error) {
	var listeners []net.Listener
	for _, address := range egress.Loopbacks() {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, uint16(port))))
		switch {
		case err == nil:
			listeners = append(listeners, listener)
			continue
		case errors.Is(err, unix.EADDRINUSE):
			err = access.Refusef("port %d is in use on this machine; stop what listens on it, or use another port", port)
		case errors.Is(err, unix.EACCES):
			err = access.Refusef("only root may listen on port %d of this machine; use a port from %d", port, firstUnprivilegedPort)
		case address.Is6():
			continue
		default:
			err = fmt.Errorf("cannot listen on port %d: %w", port, err)
		}
		closeListeners(listeners)
		return nil, err
	}
	return listeners, nil
}

// serve gives a connection to the first box in which something listens on the port.
func (e *entrance) serve(conn *net.TCPConn) {
	select {
	case e.slots <- struct{}{}:
		defer func() { <-e.slots }()
	default:
		reset(conn)
		return
	}
	for _, g := range e.candidates() {
		for _, address := range egress.Loopbacks() {
			if g.serveInbound(conn, netip.AddrPortFrom(address, uint16(e.port)), func() { e.prefer(g) }) {
				return
			}
		}
	}
	reset(conn)
}

// candidates starts with the box that answered last, so that a client stays with one server.
func (e *entrance) candidates() []*Gateway {
	exposed.mu.Lock()
	defer exposed.mu.Unlock()
	var all []*Gateway
	for _, n := range e.networks {
		all = append(all, n.cellGateways()...)
	}
	if i := slices.Index(all, e.last); i > 0 {
		all[0], all[i] = all[i], all[0]
	}
	return all
}

func (e *entrance) prefer(g *Gateway) {
	exposed.mu.Lock()
	defer exposed.mu.Unlock()
	e.last = g
}

// serveInbound reports whether the box took the connection, and then returns once it has ended.
func (g *Gateway) serveInbound(conn *net.TCPConn, to netip.AddrPort, taken func()) bool {
	socket, err := g.beginInbound(to.Addr())
	if err != nil {
		return false
	}
	defer g.working.Done()
	inside, err := connect(socket, to, time.Now().Add(acceptTimeout))
	if err != nil {
		return false
	}
	taken()
	g.relay(inside, conn, func() { copyStream(conn, inside) })
	return true
}

// beginInbound returns a socket in the box, and adds one to working.
func (g *Gateway) beginInbound(address netip.Addr) (*os.File, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, join.ErrEnded
	}
	_, socket, err := g.sockets.stream(g.ctx, address)
	if err == nil {
		g.working.Add(1)
	}
	return socket, err
}
