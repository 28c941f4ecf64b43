// Package portproxy serves a port of a box over HTTP, to whoever has its label. The port has two addresses:
//
//	http://SERVER/ports/LABEL/    needs no name server, so any client can use it. A browser that opens it
//	                              is sent on to the other, or else shown it in an origin that equals no other.
//	http://LABEL.DOMAIN/          is an origin of its own, where a site's absolute paths and storage work.
//
// DOMAIN is the operator's, or "localhost" for a client on the server's loopback: browsers resolve the
// names below that by themselves.
package portproxy

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
)

const (
	// Prefix begins the path of every port.
	Prefix    = "/ports/"
	localhost = "localhost"
)

var (
	labelShape  = regexp.MustCompile(`^[0-9]{1,5}-[a-z2-7]{20}-[a-z2-7]{26}$`)
	domainShape = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)*[a-z]([a-z0-9-]*[a-z0-9])?(:[0-9]{1,5})?$`)
)

// Target is where in a port a request leads.
type Target struct {
	Label string
	// base is the server's path for the port, or "" if the request came to the port's own origin.
	base string
	// rest is the escaped path in the box. It is empty if the request's ended with the label.
	rest string
}

// Match returns the port that a request is for, if it has the form of either address. A host name of
// that form is never the server's own.
func Match(r *http.Request) (Target, bool) {
	path := r.URL.EscapedPath()
	if label, _, _ := strings.Cut(strings.ToLower(r.Host), "."); labelShape.MatchString(label) {
		return Target{Label: label, rest: cmp.Or(path, "/")}, true
	}
	rest, ok := strings.CutPrefix(path, Prefix)
	label, rest, hasSlash := strings.Cut(rest, "/")
	if hasSlash { // a client may add "/x" to a URL that ends with a slash
		rest = "/" + strings.TrimLeft(rest, "/")
	}
	return Target{Label: label, base: Prefix + label, rest: rest}, ok
}

// HasOwnOrigin reports whether the request came to LABEL.DOMAIN.
func (t Target) HasOwnOrigin() bool { return t.base == "" }

// CheckDomain refuses what is not a NAME or NAME:PORT to put labels before.
func CheckDomain(domain string) error {
	if domain != "" && !domainShape.MatchString(domain) {
		return fmt.Errorf("%.100q is not a domain; write it in lower case, like ports.example.net", domain)
	}
	return nil
}

// publicAddress returns the server's address as the client knows it. The headers of a reverse proxy
// need no trust, since they change only what that same client is told.
func publicAddress(r *http.Request) *url.URL {
	forwarded := func(name string) string {
		first, _, _ := strings.Cut(r.Header.Get("X-Forwarded-"+name), ",")
		return strings.TrimSpace(first)
	}
	u := &url.URL{Scheme: "http", Host: cmp.Or(forwarded("Host"), r.Host)}
	if prefix := strings.Trim(forwarded("Prefix"), "/"); prefix != "" {
		u.Path = "/" + prefix
	}
	if scheme := forwarded("Proto"); scheme == "https" || scheme == "wss" || scheme == "" && r.TLS != nil {
		u.Scheme = "https"
	}
	return u
}

// URLs returns a port's two addresses, for the client of r. The second is empty if it can have none.
func (p *Proxy) URLs(r *http.Request, label string) (anyClient, ownOrigin string) {
	server := publicAddress(r)
	anyClient = server.String() + Prefix + label + "/"
	domain := p.domain
	address, _ := netip.ParseAddr(server.Hostname())
	isLocal := server.Hostname() == localhost || address == netip.IPv6Loopback() || address == netip.AddrFrom4([4]byte{127, 0, 0, 1})
	if domain == "" && isLocal && server.Scheme == "http" && server.Path == "" { // a certificate would not cover it
		domain = localhost
	}
	if domain == "" {
		return anyClient, ""
	}
	if !strings.Contains(domain, ":") && server.Port() != "" {
		domain = net.JoinHostPort(domain, server.Port())
	}
	return anyClient, server.Scheme + "://" + label + "." + domain + "/"
}
