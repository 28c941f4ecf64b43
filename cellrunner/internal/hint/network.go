package hint

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/grant"
)

// The ways in which libraries and programs say that a name or a port could not be reached.
var unreachable = []string{
	"name resolution", "name or service not known", "could not resolve", "unable to resolve", "failed to resolve",
	"could not translate host name", "getaddrinfo", "no such host", "dns error", "unknownhostexception",
	"network is unreachable", "enetunreach", "connection refused", "econnrefused", "connect call failed",
	"couldn't connect to server", "could not connect to server", "all connection attempts failed", "could not establish connection",
}

const hostPattern = `([\w.-]+|\[?[0-9a-fA-F]*:[0-9a-fA-F:]+\]?)`

var (
	hostAndPort = pattern(`host=['"]` + hostPattern + `['"], port=(\d+)` +
		`|server at "` + hostPattern + `"(?: \([^)]*\))?, port (\d+)` +
		`|(?:connect to|connect to host) ` + hostPattern + ` port (\d+)` +
		`|(?:ECONNREFUSED|ENETUNREACH|connecting to|connect to host) ` + hostPattern + `:(\d+)` +
		`|\(['"]` + hostPattern + `['"], *(\d+)[,)]`)
	hostAlone = pattern(`(?:resolve host:?|resolve host address|resolve hostname|translate host name|EAI_AGAIN|ENOTFOUND|server on|` +
		`UnknownHostException:|gethostbyname\() ?['"‘]?([\w.-]+)`)
	portAlone = pattern(`\bport *[=:] *['"]?(\d+)`)
	anyURL    = pattern(`[a-z][a-z0-9+]*://[^\s'"<>)]+`)
)

// The ports that a URL's scheme, or a client library's name, implies.
var (
	usualPorts = map[string]string{
		"postgres": "5432", "postgresql": "5432", "mysql": "3306", "mariadb": "3306", "mssql": "1433",
		"redis": "6379", "mongodb": "27017", "amqp": "5672", "ssh": "22", "sftp": "22",
	}
	libraryPorts = map[string]string{"psycopg": "5432", "psql": "5432", "mysql": "3306"}
)

func specialAddress(e Evidence, _ Sandbox) *Hint {
	return cured(e.Special.Host+" leads to "+e.Special.Address+", a local or private address, which needs a grant of its own.",
		grant.Connect, e.Special.Target())
}

func connection(e Evidence, sb Sandbox) *Hint {
	if sb.Network || !containsAny(e.Text, unreachable...) {
		return nil
	}
	host, port := findTarget(e)
	cause := "The sandbox may not connect to " + host + "."
	if address, err := netip.ParseAddr(host); host == "localhost" || err == nil && (address.IsLoopback() || address.IsUnspecified()) {
		if address.IsUnspecified() {
			host = "localhost"
		}
		cause = "The sandbox has a loopback of its own, so it cannot reach a server that runs outside it."
	}
	if host == "" {
		return &Hint{Cause: "The sandbox connects only to hosts that were allowed, each with a grant such as `connect=HOST:PORT`."}
	}
	if port != "" && port != "80" && port != "443" {
		host = net.JoinHostPort(host, port)
	}
	return cured(cause, grant.Connect, host)
}

// findTarget prefers what the library was given, then what it said, then what the failing line names.
func findTarget(e Evidence) (host, port string) {
	if e.Clues.Host != "" {
		return e.Clues.Host, e.Clues.Port
	}
	written := strings.Join(append([]string{cmp.Or(e.Clues.Line, e.Code)}, e.Clues.Values...), "\n")
	for _, text := range []string{e.Text, written} {
		if match := hostAndPort().FindStringSubmatch(text); match != nil {
			for at := 1; ; at += 2 {
				if match[at] != "" {
					return strings.Trim(match[at], "[]"), match[at+1]
				}
			}
		}
		host = cmp.Or(host, firstGroup(hostAlone().FindStringSubmatch(text)))
		for _, found := range anyURL().FindAllString(text, 16) {
			// A library's message may link to its manual, so a URL there counts only if the host is known.
			if u, err := url.Parse(found); err == nil && (u.Hostname() == host && host != "" || host == "" && text == written) {
				scheme, _, _ := strings.Cut(u.Scheme, "+")
				return u.Hostname(), cmp.Or(u.Port(), usualPorts[scheme])
			}
		}
	}
	port = firstGroup(portAlone().FindStringSubmatch(written))
	for name, usual := range libraryPorts {
		if port == "" && strings.Contains(written, name) {
			port = usual
		}
	}
	return host, port
}
