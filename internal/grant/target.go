package grant

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

var hostName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\*\.)?([a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z_][a-z0-9_-]{0,62}$`)
})

func cleanPort(text string) (string, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return "", fmt.Errorf("%.40q is not a port; give a number from 1 to 65535", text)
	}
	return strconv.FormatUint(port, 10), nil
}

// cleanTarget gives HOST, HOST:PORT, ADDRESS or [ADDRESS]:PORT, in lower case. A HOST may begin with "*.".
func cleanTarget(text string) (string, error) {
	if _, rest, isURL := strings.Cut(text, "://"); isURL {
		authority, _, _ := strings.Cut(rest, "/")
		authority = authority[strings.LastIndexByte(authority, '@')+1:] // without a password
		return "", fmt.Errorf("give HOST or HOST:PORT, not a URL: %.80s", authority)
	}
	host, port := splitTarget(strings.ToLower(text))
	host = strings.TrimSuffix(host, ".")
	address, err := netip.ParseAddr(host)
	switch {
	case err == nil && address.Zone() == "":
		host = address.Unmap().String()
	case len(host) > 253 || !hostName().MatchString(host):
		return "", fmt.Errorf("%.80q is not HOST, HOST:PORT or *.DOMAIN; give one name or address, in ASCII", text)
	}
	if !hasPort(text) {
		return host, nil
	}
	port, err = cleanPort(port)
	return net.JoinHostPort(host, port), err
}

// splitTarget returns "" for no port.
func splitTarget(target string) (host, port string) {
	host, port, err := net.SplitHostPort(target)
	if err != nil {
		return strings.TrimSuffix(strings.TrimPrefix(target, "["), "]"), ""
	}
	return host, port
}

func hasPort(target string) bool {
	_, _, err := net.SplitHostPort(target)
	return err == nil
}

func coversTarget(granted, wanted string) bool {
	host, port := splitTarget(granted)
	wantedHost, wantedPort := splitTarget(wanted)
	suffix, isWildcard := strings.CutPrefix(host, "*")
	sameHost := host == wantedHost || isWildcard && strings.HasSuffix(wantedHost, suffix)
	return sameHost && (port == wantedPort || port == "" && (wantedPort == "80" || wantedPort == "443"))
}
