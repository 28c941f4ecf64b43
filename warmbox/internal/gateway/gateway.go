package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/egress"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/join"
)

const (
	// maxConnections bounds those out of one box, and those into one exposed port.
	maxConnections = 256
	// maxNames bounds the names that have an address at one time. The one that was looked up least
	// recently loses it, and gets another at its next look-up.
	maxNames = 256
	// drainTime is how long what a box sent before it ended may take to leave.
	drainTime = 2 * time.Second

	firstUnprivilegedPort = 1024
)

// standIns holds the addresses that names get.
func standIns() netip.Prefix { return netip.MustParsePrefix("127.64.0.0/10") }

// Gateway is the host's sockets in one box. It owns them, and the goroutines that serve them.
type Gateway struct {
	network *Network
	setup   bool

	ended   chan struct{}   // closed by Close: the box sends no more
	ctx     context.Context // ends every connection
	cancel  context.CancelFunc
	working sync.WaitGroup // added to under mu, or by a goroutine that it counts
	slots   chan struct{}  // one for each connection out of the box

	mu       sync.Mutex
	closed   bool
	sockets  sockets
	services []io.Closer // the name server and the proxy; empty until the box may connect
	places   map[string]*place
	last     netip.Addr // the stand-in that was given last
	lookups  int        // counts them, as a clock
}

// place is where a box finds one allowed name or address.
type place struct {
	address   netip.Addr
	listeners map[int]net.Listener // by port
	lookedUp  int                  // the value of Gateway.lookups; 0 for a place that always stays
}

func newGateway(n *Network, box *join.Box, setup bool) *Gateway {
	g := &Gateway{
		network: n, setup: setup, ended: make(chan struct{}), slots: make(chan struct{}, maxConnections),
		sockets: sockets{box: box}, places: map[string]*place{}, last: standIns().Addr().Next(),
	}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	return g
}

func (g *Gateway) rules() egress.Rules { return g.network.rulesFor(g.setup) }

// update makes the box's listeners match the rules.
func (g *Gateway) update(ctx context.Context) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil
	}
	rules := g.rules()
	var err error
	if len(g.services) == 0 && g.network.IsOpen(g.setup) {
		err = g.openServices(ctx)
	}
	for _, rule := range rules {
		// A name can wait for its look-up, unless a process of the box could take its port first.
		if !strings.HasPrefix(rule.Host, "*") && (rule.Port >= firstUnprivilegedPort || !egress.IsName(rule.Host)) {
			g.placeOf(rule.Host).lookedUp = 0
		}
	}
	for host, p := range g.places {
		if failure := g.listen(ctx, host, rules.Ports(host)); err == nil && p.lookedUp == 0 { // the others try again at a look-up
			err = failure
		}
	}
	if errors.Is(err, join.ErrEnded) {
		return nil
	}
	return err
}

// openServices is called with mu held.
func (g *Gateway) openServices(ctx context.Context) error {
	if err := g.sockets.prepareBox(ctx, g.network.config.Image); err != nil {
		return err
	}
	names, err := g.sockets.listenUDP(ctx, netip.AddrPortFrom(egress.Loopbacks()[0], namePort))
	if err != nil {
		return fmt.Errorf("cannot answer the box's name look-ups: %w", err)
	}
	if g.network.hasProxy() {
		proxy, err := g.sockets.listen(ctx, netip.AddrPortFrom(egress.Loopbacks()[0], proxyPort))
		if err != nil {
			names.Close()
			return fmt.Errorf("cannot start the proxy in the box: %w", err)
		}
		g.services = append(g.services, proxy)
		g.working.Go(func() { acceptAll(proxy, &g.working, g.serveProxy) })
	}
	g.services = append(g.services, names)
	g.working.Go(func() { g.serveNames(names) })
	return nil
}

// placeOf is called with mu held.
func (g *Gateway) placeOf(host string) *place {
	if p := g.places[host]; p != nil {
		return p
	}
	address, err := netip.ParseAddr(host)
	if err != nil {
		address = g.nextStandIn()
	}
	g.places[host] = &place{address: address, listeners: map[int]net.Listener{}, lookedUp: -1}
	return g.places[host]
}

// nextStandIn does not give an address again soon, so that a client that remembers one reaches no
// other name by it.
func (g *Gateway) nextStandIn() netip.Addr {
	for {
		g.last = g.last.Next()
		if !standIns().Contains(g.last.Next()) { // the last one is for broadcasts
			g.last = standIns().Addr().Next()
		}
		if g.hostAt(g.last) == "" {
			return g.last
		}
	}
}

func (g *Gateway) hostAt(address netip.Addr) string {
	for host, p := range g.places {
		if p.address == address {
			return host
		}
	}
	return ""
}

// listen makes a place have these ports and no other, and forgets one with none. It is called with mu held.
func (g *Gateway) listen(ctx context.Context, host string, ports []int) error {
	p := g.places[host]
	for port, listener := range p.listeners {
		if !slices.Contains(ports, port) {
			listener.Close()
			delete(p.listeners, port)
		}
	}
	if len(ports) == 0 {
		delete(g.places, host)
	}
	for _, port := range ports {
		if p.listeners[port] != nil {
			continue
		}
		listener, err := g.sockets.listen(ctx, netip.AddrPortFrom(p.address, uint16(port)))
		switch {
		case errors.Is(err, unix.EAFNOSUPPORT) && p.address.IsLoopback(): // localhost, on a kernel with no IPv6
			continue
		case errors.Is(err, unix.EADDRINUSE):
			return access.Refusef("port %d is in use inside the box, where it must lead to %s; stop what listens on it, and try again", port, host)
		case err != nil:
			return fmt.Errorf("cannot listen for %s in the box: %w", host, err)
		}
		p.listeners[port] = listener
		g.working.Go(func() {
			acceptAll(listener, &g.working, func(conn *net.TCPConn) { g.serveDirect(conn, host, port) })
		})
	}
	return nil
}

// addressOf returns where the box can now connect to an allowed name.
func (g *Gateway) addressOf(name string) (netip.Addr, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return netip.Addr{}, join.ErrEnded
	}
	p := g.placeOf(name)
	if p.lookedUp != 0 {
		g.lookups++
		p.lookedUp = g.lookups
	}
	count, oldest := 0, name
	for host, other := range g.places {
		if other.lookedUp > 0 {
			count++
			if g.places[oldest].lookedUp == 0 || other.lookedUp < g.places[oldest].lookedUp {
				oldest = host
			}
		}
	}
	if count > maxNames {
		_ = g.listen(g.ctx, oldest, nil)
	}
	return p.address, g.listen(g.ctx, name, g.rules().Ports(name))
}

// Close ends the connections and frees every socket. It may be called again.
func (g *Gateway) Close() {
	g.network.detach(g)
	g.mu.Lock()
	if !g.closed {
		g.closed = true
		close(g.ended)
		for _, service := range g.services {
			service.Close()
		}
		for host := range g.places {
			_ = g.listen(g.ctx, host, nil)
		}
		g.sockets.close()
	}
	g.mu.Unlock()
	defer g.cancel()
	defer time.AfterFunc(drainTime, g.cancel).Stop()
	g.working.Wait()
}
