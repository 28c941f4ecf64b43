package web

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/pod"
	"github.com/kern-kernel/kern-kernel/internal/users"
)

// guard decides whether a request may be served at all.
type guard struct {
	users   *users.Table
	hosts   []string
	origins []string
}

func newGuard(config Config) (*guard, error) {
	table, err := users.Open(config.Token, config.Tokens)
	if err != nil {
		return nil, invalidf("%v", err)
	}
	g := &guard{users: table, hosts: pod.Names()}
	for _, host := range config.AllowHosts {
		if host == "" || strings.ContainsAny(host, "/ ") || (host != "*" && strings.Contains(host, "*")) {
			return nil, invalidf("--allow-host %q is not a host name; write it like kernels.example.org", host)
		}
		g.hosts = append(g.hosts, hostName(host))
	}
	for _, origin := range config.AllowOrigins {
		canonical, ok := canonicalOrigin(strings.TrimSuffix(origin, "/"))
		if origin == "*" {
			canonical = origin
		} else if !ok {
			return nil, invalidf("--allow-origin %q is not an origin; write it like https://app.example.org", origin)
		}
		g.origins = append(g.origins, canonical)
	}
	return g, nil
}

// hostName returns a Host header's name, without port, brackets or final dot.
func hostName(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

// canonicalOrigin writes an origin as browsers send it.
func canonicalOrigin(origin string) (string, bool) {
	origin = strings.ToLower(origin)
	parsed, err := url.Parse(origin)
	if err != nil || parsed.Hostname() == "" || origin != parsed.Scheme+"://"+parsed.Host || strings.Contains(origin, "*") {
		return "", false
	}
	port := parsed.Port()
	if (parsed.Scheme == "http" && port == "80") || (parsed.Scheme == "https" && port == "443") {
		origin = strings.TrimSuffix(origin, ":"+port)
	}
	return origin, true
}

func listed(list []string, value string) bool {
	return slices.Contains(list, value) || slices.Contains(list, "*")
}

// checkHost refuses names that a stranger's DNS could point at this server. An address is no such name.
func (g *guard) checkHost(r *http.Request) error {
	name := hostName(r.Host)
	if _, err := netip.ParseAddr(name); err == nil || name == "localhost" || listed(g.hosts, name) {
		return nil
	}
	return refuse(http.StatusForbidden, "bad_host",
		"This server does not answer to the name %.100q. Its operator can add it with --allow-host.", name)
}

// checkOrigin refuses other sites' pages, and gives allowed ones their CORS headers.
func (g *guard) checkOrigin(w http.ResponseWriter, r *http.Request) error {
	sent := r.Header.Get("Origin")
	// The page's sandboxed frames, whose origin is "null", load static files that are public anyway.
	if sent == "" || (r.Method == http.MethodGet && strings.HasPrefix(r.URL.Path, "/ui/")) {
		return nil
	}
	origin, ok := canonicalOrigin(sent)
	if !ok { // not quoted: a whole URL may hold the token
		return refuse(http.StatusForbidden, "bad_origin",
			"The Origin is not a site such as https://app.example.org. Local files and sandboxed frames may not use this server.")
	}
	// Behind a proxy that ends TLS, the page's scheme is not the one that this server sees.
	scheme, _, _ := strings.Cut(origin, "://")
	if own, _ := canonicalOrigin(scheme + "://" + r.Host); origin == own {
		return nil
	}
	if listed(g.origins, origin) {
		w.Header().Set("Access-Control-Allow-Origin", sent)
		w.Header().Set("Access-Control-Expose-Headers", "Location, Content-Disposition, Retry-After, "+leftOutHeader)
		w.Header().Add("Vary", "Origin")
		return nil
	}
	return refuse(http.StatusForbidden, "bad_origin",
		"Pages from %.100q may not use this server. Its operator can add them with --allow-origin.", sent)
}

func (g *guard) identify(r *http.Request) (*users.Caller, error) {
	if caller := g.users.Identify(r); caller != nil {
		return caller, nil
	}
	return nil, refuse(http.StatusForbidden, "bad_token", users.BadToken)
}
