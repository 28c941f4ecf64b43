package portproxy

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/duplex"
)

// ErrFromServersPage refuses a page of the server's own, whose policy would trust a port's scripts.
var ErrFromServersPage = errors.New("the server's own pages may not load what a port serves")

// Dial connects to one port.
type Dial func(context.Context) (net.Conn, error)

type dialKey struct{}

// Proxy is safe for concurrent use.
type Proxy struct {
	domain    string
	isToken   func(string) bool
	transport *http.Transport
}

// New takes a domain that CheckDomain accepts. isToken recognises what must never be passed into a box.
func New(domain string, isToken func(string) bool) *Proxy {
	return &Proxy{domain: domain, isToken: isToken, transport: &http.Transport{
		// A request's URL has its label as the host, so no connection serves two ports.
		DialContext:        dialWhole,
		DisableCompression: true, MaxResponseHeaderBytes: 256 << 10,
		MaxIdleConns: 256, MaxIdleConnsPerHost: 8, IdleConnTimeout: 4 * time.Second, // Node's servers close at 5
	}}
}

// dialWhole returns a connection that cannot be half closed. So a WebSocket ends when its client leaves,
// whether or not the server in the box notices.
func dialWhole(ctx context.Context, _, _ string) (net.Conn, error) {
	conn, err := ctx.Value(dialKey{}).(Dial)(ctx)
	if err != nil {
		return nil, err
	}
	return struct{ net.Conn }{conn}, nil
}

// Close drops the connections that no request uses.
func (p *Proxy) Close() { p.transport.CloseIdleConnections() }

// Serve passes a request on, and returns when it or its WebSocket has ended. After an error it has
// written nothing.
func (p *Proxy) Serve(w http.ResponseWriter, r *http.Request, target Target, dial Dial) (err error) {
	if location := p.betterAddress(r, target); location != "" {
		w.Header().Set("Location", location)
		w.WriteHeader(http.StatusTemporaryRedirect)
		return nil
	}
	if !target.HasOwnOrigin() && r.Header.Get("Sec-Fetch-Site") == "same-origin" && !isNavigation(r) {
		return ErrFromServersPage
	}
	x := exchange{Target: target, in: r, isToken: p.isToken}
	proxy := httputil.ReverseProxy{
		Transport: p.transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(request *httputil.ProxyRequest) { x.rewrite(request.Out) },
		ModifyResponse: func(response *http.Response) error {
			clear(w.Header()) // the server's own policies would stop a site's scripts
			x.confine(response.Header)
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, failure error) { err = failure },
	}
	duplex.Serve(&proxy, finalOnly{w}, r.WithContext(context.WithValue(r.Context(), dialKey{}, dial)))
	return err
}

// betterAddress returns where to send a request instead, or "".
func (p *Proxy) betterAddress(r *http.Request, target Target) string {
	anyClient, ownOrigin := p.URLs(r, target.Label)
	query := (&url.URL{RawQuery: withoutTokens(r.URL.RawQuery, p.isToken)}).String()
	switch {
	case target.HasOwnOrigin():
		return ""
	case ownOrigin != "" && isNavigation(r):
		return ownOrigin + strings.TrimPrefix(target.rest, "/") + query
	case target.rest == "" && isNavigation(r): // or its relative links would leave the port
		return anyClient + query
	}
	return ""
}

// isNavigation reports whether a browser means to show the answer. Over plain HTTP it sends only the second header.
func isNavigation(r *http.Request) bool {
	return r.Header.Get("Sec-Fetch-Mode") == "navigate" || r.Header.Get("Upgrade-Insecure-Requests") == "1"
}

// finalOnly drops informational responses, whose headers nothing has checked.
type finalOnly struct{ http.ResponseWriter }

func (w finalOnly) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w finalOnly) WriteHeader(status int) {
	if status >= http.StatusOK {
		w.ResponseWriter.WriteHeader(status)
	}
}
