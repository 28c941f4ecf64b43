package gateway

import (
	"net"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/egress"
)

// Dial connects to a port of the box's loopback. A port that the gateway itself serves leads out of
// the box, so it counts as closed.
func (g *Gateway) Dial(port int) (conn *net.TCPConn, err error) {
	for _, address := range egress.Loopbacks() {
		conn, err = g.dial(netip.AddrPortFrom(address, uint16(port)))
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

func (g *Gateway) dial(to netip.AddrPort) (*net.TCPConn, error) {
	if g.serves(to) {
		return nil, unix.ECONNREFUSED
	}
	socket, err := g.beginInbound(to.Addr())
	if err != nil {
		return nil, err
	}
	defer g.working.Done()
	return connect(socket, to, time.Now().Add(acceptTimeout))
}

func (g *Gateway) serves(at netip.AddrPort) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if p := g.places[g.hostAt(at.Addr())]; p != nil && p.listeners[int(at.Port())] != nil {
		return true
	}
	return at.Port() == proxyPort && len(g.services) > 0 && g.network.hasProxy()
}
