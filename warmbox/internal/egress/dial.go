package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	dialTimeout = 30 * time.Second
	// lookupTimeout bounds a look-up that the host can do without.
	lookupTimeout = 2 * time.Second
)

// Reason says why the host refused.
type Reason int

// The reasons.
const (
	NotGranted     Reason = iota // no rule allows the host and port
	SpecialAddress               // the name leads to an address that needs a rule of its own
	TooMany                      // the box has all the connections that it may
)

// Refusal is a look-up or a connection that the host refused.
type Refusal struct {
	Host    string
	Port    int // 0 for a look-up
	Reason  Reason
	Address netip.Addr // with SpecialAddress
}

func (r *Refusal) Error() string {
	switch r.Reason {
	case SpecialAddress:
		return fmt.Sprintf("%s leads to %s, which is not a public address and was not allowed", r.Host, r.Address)
	case TooMany:
		return "the sandbox has too many open connections"
	default:
		return fmt.Sprintf("the sandbox is not allowed to connect to port %d of %s", r.Port, r.Host)
	}
}

// Stream is a connection whose two directions end separately.
type Stream interface {
	net.Conn
	CloseWrite() error
}

// Conn is a connection that the host made for a box.
type Conn struct {
	Stream
	// Proxy is set if the peer is the host's proxy for plain HTTP. It would fetch any address,
	// so it must be sent one checked request, and never the box's own bytes.
	Proxy *url.URL
}

// Dial connects to a normalised host, through the host's proxy if its variables name one.
// The error is a *Refusal if the rules forbid it.
func (rules Rules) Dial(ctx context.Context, host string, port int) (Conn, error) {
	if !rules.Allows(host, port) {
		return Conn{}, &Refusal{Host: host, Port: port}
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if proxy := proxyFor(host, port); proxy != nil {
		// The proxy looks the name up again. This is as much as can be checked from here.
		addresses, _ := lookUp(ctx, host)
		if i := slices.IndexFunc(addresses, func(a netip.Addr) bool { return !rules.mayDial(a, port) }); i >= 0 {
			return Conn{}, &Refusal{Host: host, Port: port, Reason: SpecialAddress, Address: addresses[i].Unmap()}
		}
		if !slices.ContainsFunc(addresses, netip.Addr.IsLoopback) {
			return dialProxy(ctx, proxy, host, port)
		}
	}
	conn, err := rules.dialDirect(ctx, host, port)
	// A server on localhost often listens on only one of its two addresses.
	if address, _ := netip.ParseAddr(host); err != nil && slices.Contains(Loopbacks(), address) {
		for _, other := range Loopbacks() {
			if other != address && rules.mayDial(other, port) {
				return rules.dialDirect(ctx, other.String(), port)
			}
		}
	}
	return conn, err
}

func (rules Rules) mayDial(address netip.Addr, port int) bool {
	return isPublic(address) || slices.Contains(rules, Rule{address.Unmap().String(), port})
}

// dialDirect checks each address as it is dialled, so that no second look-up can change it.
func (rules Rules) dialDirect(ctx context.Context, host string, port int) (Conn, error) {
	var refused atomic.Pointer[Refusal] // both families may be tried at once
	dialer := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		to, _ := netip.ParseAddrPort(address)
		if rules.mayDial(to.Addr(), port) {
			return nil
		}
		refusal := &Refusal{Host: host, Port: port, Reason: SpecialAddress, Address: to.Addr().Unmap()}
		refused.CompareAndSwap(nil, refusal)
		return refusal
	}}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil && refused.Load() != nil {
		return Conn{}, refused.Load()
	}
	stream, _ := conn.(Stream)
	return Conn{Stream: stream}, err
}

func lookUp(ctx context.Context, host string) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

// IsUnknown reports whether an allowed name is certain not to exist.
func (rules Rules) IsUnknown(ctx context.Context, name string) bool {
	ports := rules.Ports(name)
	if len(ports) == 0 || slices.ContainsFunc(ports, func(port int) bool { return proxyFor(name, port) != nil }) {
		return false
	}
	_, err := lookUp(ctx, name)
	failure, ok := errors.AsType[*net.DNSError](err)
	return ok && failure.IsNotFound
}
