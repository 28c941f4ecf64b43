// Package gateway carries TCP between the host and boxes that have no network but their loopback.
//
// For a box that may connect, the host opens sockets inside the box. One answers name look-ups: an
// allowed name gets a loopback address of its own. The others listen on those addresses, and on
// allowed addresses, at the allowed ports. The host makes each real connection, and copies the bytes.
// So a client needs no setting, and the box still has no route to anywhere.
//
// Lock order: Network.granting, exposed.mu, Gateway.mu, Network.mu.
package gateway

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/egress"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/join"
)

// Config is what a Network starts with.
type Config struct {
	Domains   []string // the egress list, which a set-up box has too
	Image     bool     // a box's /etc comes from an image
	OnRefused func(egress.Refusal)
}

// Network is what the boxes of one launcher may reach, and be reached on. It is safe for concurrent use.
type Network struct {
	config Config
	listed egress.Rules

	granting sync.Mutex // held for a whole grant
	ports    []int      // the exposed ones
	closed   bool

	mu       sync.Mutex
	rules    egress.Rules // with listed; replaced, never changed
	gateways []*Gateway   // the oldest first
}

var errClosed = errors.New("the launcher is closed")

// New returns a network with no grant. It opens nothing.
func New(config Config) *Network {
	listed := egress.Domains(config.Domains)
	return &Network{config: config, listed: listed, rules: listed}
}

// IsOpen reports whether a box that starts now may connect anywhere, and so needs its gateway before
// its command runs.
func (n *Network) IsOpen(setup bool) bool { return n.hasProxy() || len(n.rulesFor(setup)) > 0 }

func (n *Network) hasProxy() bool { return len(n.config.Domains) > 0 }

func (n *Network) rulesFor(setup bool) egress.Rules {
	if setup {
		return n.listed
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.rules
}

// Attach gives a box the grants, now and as they come. With none, it makes no system call.
// The caller closes the gateway once the box has ended.
func (n *Network) Attach(ctx context.Context, box *join.Box, setup bool) (*Gateway, error) {
	g := newGateway(n, box, setup)
	n.mu.Lock()
	n.gateways = append(n.gateways, g)
	n.mu.Unlock()
	if err := g.update(ctx); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func (n *Network) detach(g *Gateway) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.gateways = slices.DeleteFunc(n.gateways, func(other *Gateway) bool { return other == g })
}

// cellGateways leaves out the set-up boxes, which take no grant.
func (n *Network) cellGateways() []*Gateway {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(n.gateways), func(g *Gateway) bool { return g.setup })
}

// Allow adds rules for every box but the set-up's. After an error, none has them.
func (n *Network) Allow(ctx context.Context, more egress.Rules) error {
	n.granting.Lock()
	defer n.granting.Unlock()
	if n.closed {
		return errClosed
	}
	if err := checkNoLoop(more, n.ports...); err != nil {
		return err
	}
	before := n.rulesFor(false)
	err := n.replaceRules(ctx, before.With(more))
	if err != nil {
		_ = n.replaceRules(context.WithoutCancel(ctx), before) // a listener that is left would only refuse
	}
	return err
}

func (n *Network) replaceRules(ctx context.Context, rules egress.Rules) error {
	n.mu.Lock()
	n.rules = rules
	n.mu.Unlock()
	gateways := n.cellGateways()
	errs := make([]error, len(gateways))
	var updating sync.WaitGroup
	for i, g := range gateways {
		updating.Go(func() { errs[i] = g.update(ctx) })
	}
	updating.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return errs[i]
	}
	return nil
}

// Expose makes a port of the host's loopback lead to the same port in a box, until Close.
func (n *Network) Expose(port int) error {
	n.granting.Lock()
	defer n.granting.Unlock()
	if n.closed {
		return errClosed
	}
	if slices.Contains(n.ports, port) {
		return nil
	}
	if err := checkNoLoop(n.rulesFor(false), port); err != nil {
		return err
	}
	if n.hasProxy() && port == proxyPort {
		return access.Refusef("port %d of the box is the proxy of --egress-allow; use another", port)
	}
	if err := expose(port, n); err != nil {
		return err
	}
	n.ports = append(n.ports, port)
	return nil
}

func checkNoLoop(rules egress.Rules, exposed ...int) error {
	for _, rule := range rules {
		if address, _ := netip.ParseAddr(rule.Host); slices.Contains(egress.Loopbacks(), address) && slices.Contains(exposed, rule.Port) {
			return access.Refusef("port %d of localhost cannot lead both into the box and out of it; use another port for one of them", rule.Port)
		}
	}
	return nil
}

// Close frees the exposed ports. It is called once every gateway is closed.
func (n *Network) Close() {
	n.granting.Lock()
	defer n.granting.Unlock()
	for _, port := range n.ports {
		withdraw(port, n)
	}
	n.ports, n.closed = nil, true
}

// report passes on a refusal, unless its host is something that no grant could name.
func (n *Network) report(err error) {
	refusal, refused := errors.AsType[*egress.Refusal](err)
	if !refused || n.config.OnRefused == nil {
		return
	}
	if address, err := netip.ParseAddr(refusal.Host); err == nil && address.Zone() == "" || egress.IsName(refusal.Host) {
		n.config.OnRefused(*refusal)
	}
}
