package warmbox

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/egress"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/engine"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/gateway"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/join"
)

// Reason says why the host refused a look-up or a connection.
type Reason int

// The reasons.
const (
	ReasonNotGranted     = Reason(egress.NotGranted)
	ReasonSpecialAddress = Reason(egress.SpecialAddress) // the name leads to a loopback, private or other special address
	ReasonTooMany        = Reason(egress.TooMany)        // the box has as many connections as it may
)

// Refusal is a look-up or a connection that the host saw and refused. The host sees none from a box
// that may connect nowhere, and no direct connection to a port or an address that was not granted:
// those fail inside the box.
type Refusal struct {
	Host    string // a well-formed name or address, chosen by the box
	Port    int    // 0 for a look-up
	Reason  Reason
	Address string // with ReasonSpecialAddress, where Host leads
}

// Target returns what to give AllowConnect to allow it, or "" if no grant would.
func (r Refusal) Target() string {
	target := cmp.Or(r.Address, r.Host)
	if r.Port != 0 {
		target = net.JoinHostPort(target, strconv.Itoa(r.Port))
	}
	if _, err := egress.Parse(target); err != nil || r.Reason == ReasonTooMany {
		return ""
	}
	return target
}

// AllowConnect lets every box but a set-up's open TCP connections to target, which is HOST, HOST:PORT,
// *.DOMAIN or *.DOMAIN:PORT. With no port, it means 80 and 443. A name that leads to a special address
// is refused unless that address and port are granted too. With Policy.Network it only checks target.
func (l *Launcher) AllowConnect(ctx context.Context, target string) error {
	rules, err := egress.Parse(target)
	if err != nil || l.policy.Network {
		return err
	}
	return l.network.Allow(ctx, rules)
}

// Expose makes a port of the host's loopback lead to the box that listens on that port of its own,
// until Close. Launchers of one process can share a port. With Policy.Network, where a box listens on
// the host itself, it only checks port.
func (l *Launcher) Expose(ctx context.Context, port int) error {
	if err := CheckPort(port); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil || l.policy.Network {
		return err
	}
	return l.network.Expose(port)
}

func newNetwork(p *Policy) *gateway.Network {
	config := gateway.Config{Domains: p.EgressAllow, Image: p.Image != ""}
	if report := p.OnRefused; report != nil {
		config.OnRefused = func(r egress.Refusal) {
			refusal := Refusal{Host: r.Host, Port: r.Port, Reason: Reason(r.Reason)}
			if r.Address.IsValid() {
				refusal.Address = r.Address.WithZone("").String()
			}
			report(refusal)
		}
	}
	return gateway.New(config)
}

// uplink is a box's gateway. The zero value is that of a box on the host's own network.
type uplink struct {
	gateway *gateway.Gateway
	init    *os.File // the box's PID 1 in /proc, for a gateway that is older than the Box
}

func (u *uplink) close() {
	if u.gateway != nil {
		u.gateway.Close()
	}
	if u.init != nil {
		u.init.Close()
	}
}

// connectEarly makes a box that may connect wait for its gateway before it runs its command.
func (l *Launcher) connectEarly(ctx context.Context, how *engine.Launch, setup bool) *uplink {
	u := &uplink{}
	if l.network.IsOpen(setup) {
		how.BeforeCommand = func(borrowed int) error {
			init, err := unix.FcntlInt(uintptr(borrowed), unix.F_DUPFD_CLOEXEC, 0)
			if err != nil {
				return fmt.Errorf("cannot connect the box (see `ulimit -n`): %w", err)
			}
			u.init = os.NewFile(uintptr(init), "init")
			open := func(name string) (int, error) { return unix.Openat(init, name, unix.O_RDONLY|unix.O_CLOEXEC, 0) }
			u.gateway, err = l.network.Attach(ctx, join.New(open), setup)
			return err
		}
	}
	return u
}

// connectLate gives any other box a gateway, for the grants that may come.
func (l *Launcher) connectLate(ctx context.Context, b *Box, setup bool) (err error) {
	if b.uplink.gateway == nil {
		b.uplink.gateway, err = l.network.Attach(ctx, b.inside, setup)
	}
	return err
}
