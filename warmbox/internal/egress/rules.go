package egress

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
)

// The ports of a grant that names none.
const (
	HTTPPort  = 80
	HTTPSPort = 443
)

// Rule allows one port of Host, which is an address, a name in lower case, or "*." and a domain.
type Rule struct {
	Host string
	Port int
}

// Rules is all that a box may connect to.
type Rules []Rule

// Loopbacks returns the two addresses that localhost stands for.
func Loopbacks() []netip.Addr {
	return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
}

// Parse reads the value of a connect grant. The error matches access.ErrRefused.
func Parse(target string) (Rules, error) {
	checked, err := grant.New(grant.Connect, target)
	if err != nil {
		return nil, access.Refusef("%v", err)
	}
	host, ports := checked.Value, []int{HTTPPort, HTTPSPort}
	if before, after, err := net.SplitHostPort(host); err == nil {
		port, _ := strconv.Atoi(after)
		host, ports = before, []int{port}
	}
	if host == "localhost" {
		return slices.Concat(rulesFor(Loopbacks()[0].String(), ports...), rulesFor(Loopbacks()[1].String(), ports...)), nil
	}
	if address, err := netip.ParseAddr(host); err == nil && !isOneMachine(address) {
		return nil, access.Refusef("%s is not the address of one machine; give its own address, or localhost for this one", host)
	}
	return rulesFor(host, ports...), nil
}

// isOneMachine is false for an IPv6 link-local address, which means nothing without an interface.
func isOneMachine(address netip.Addr) bool {
	return address.IsGlobalUnicast() || address.IsLoopback() || address.Is4() && address.IsLinkLocalUnicast()
}

// Domains returns the rules of an egress list: each domain and the names below it, on the web's ports.
// An address in the list allows nothing.
func Domains(list []string) Rules {
	var rules Rules
	for _, domain := range list {
		if domain := Normalise(domain); IsName(domain) {
			rules = slices.Concat(rules, rulesFor(domain, HTTPPort, HTTPSPort), rulesFor("*."+domain, HTTPPort, HTTPSPort))
		}
	}
	return rules
}

func rulesFor(host string, ports ...int) Rules {
	rules := make(Rules, len(ports))
	for i, port := range ports {
		rules[i] = Rule{host, port}
	}
	return rules
}

// Normalise returns the one form of a name or an address.
func Normalise(host string) string {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().String()
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

// IsName reports whether host is a name that a grant could hold, in its one form.
func IsName(host string) bool {
	checked, err := grant.New(grant.Connect, host)
	_, notAddress := netip.ParseAddr(host)
	return err == nil && checked.Value == host && notAddress != nil && !strings.ContainsAny(host, "*:")
}

// Ports returns the allowed ports of a normalised host, which may come from a box.
func (rules Rules) Ports(host string) []int {
	if host == "localhost" {
		host = Loopbacks()[0].String()
	}
	var ports []int
	for _, rule := range rules {
		matches := rule.Host == host
		if suffix, isWildcard := strings.CutPrefix(rule.Host, "*"); isWildcard {
			matches = strings.HasSuffix(host, suffix) && IsName(host)
		}
		if matches && !slices.Contains(ports, rule.Port) {
			ports = append(ports, rule.Port)
		}
	}
	return ports
}

// Allows reports whether a box may ask for that port of a normalised host.
func (rules Rules) Allows(host string, port int) bool {
	return slices.Contains(rules.Ports(host), port)
}

// With returns the union of both sets, and changes neither.
func (rules Rules) With(more Rules) Rules {
	all := slices.Clone(rules)
	for _, rule := range more {
		if !slices.Contains(all, rule) {
			all = append(all, rule)
		}
	}
	return all
}
