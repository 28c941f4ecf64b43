package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

// proxyFor returns the proxy that the host's variables name, or nil. HTTP_PROXY is for port 80, and
// HTTPS_PROXY for every other.
func proxyFor(host string, port int) *url.URL {
	target := &url.URL{Scheme: "https", Host: net.JoinHostPort(host, strconv.Itoa(port))}
	if port == HTTPPort {
		target.Scheme = "http"
	}
	found, _ := httpproxy.FromEnvironment().ProxyFunc()(target)
	return found
}

func dialProxy(ctx context.Context, through *url.URL, host string, port int) (Conn, error) {
	usualPort, known := map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}[through.Scheme]
	if !known {
		return Conn{}, fmt.Errorf("the host's proxy has the unknown scheme %s", through.Scheme)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(through.Hostname(), cmp.Or(through.Port(), usualPort)))
	if err != nil {
		return Conn{}, fmt.Errorf("cannot reach the host's proxy: %w", err)
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	stream, _ := conn.(Stream)
	if through.Scheme == "https" {
		secure := tls.Client(conn, &tls.Config{ServerName: through.Hostname()})
		stream, err = secure, secure.HandshakeContext(ctx)
	}
	result, target := Conn{Stream: stream}, net.JoinHostPort(host, strconv.Itoa(port))
	switch {
	case err != nil:
	case strings.HasPrefix(through.Scheme, "socks"):
		err = openSOCKS(stream, through, target)
	case port == HTTPPort: // most proxies open no tunnel to this port
		result.Proxy = through
	default:
		err = openTunnel(stream, through, target)
	}
	if err != nil {
		conn.Close()
		return Conn{}, fmt.Errorf("the host's proxy: %w", err)
	}
	return result, nil
}

// dialled is a dialer whose one connection has been made.
type dialled struct{ conn net.Conn }

func (d dialled) Dial(string, string) (net.Conn, error) { return d.conn, nil }

func openSOCKS(conn net.Conn, through *url.URL, target string) error {
	dialer, err := proxy.FromURL(through, dialled{conn})
	if err == nil {
		_, err = dialer.Dial("tcp", target)
	}
	return err
}

func openTunnel(conn net.Conn, through *url.URL, target string) error {
	if _, err := fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n%s\r\n", target, authorization(through)); err != nil {
		return err
	}
	// One byte at a time, since what follows the answer is the server's.
	var answer []byte
	for next := make([]byte, 1); !endsHead(answer); answer = append(answer, next[0]) {
		if _, err := io.ReadFull(conn, next); err != nil || len(answer) > maxHead {
			return errors.New("it gave no answer")
		}
	}
	status, _, _ := strings.Cut(string(answer), "\n")
	if words := strings.Fields(status); len(words) < 2 || !strings.HasPrefix(words[1], "2") {
		return fmt.Errorf("it answered %.80q", strings.TrimSpace(status))
	}
	return nil
}

// authorization returns the header line for a proxy's password, or "".
func authorization(through *url.URL) string {
	if through.User == nil {
		return ""
	}
	password, _ := through.User.Password()
	return "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(through.User.Username()+":"+password)) + "\r\n"
}
