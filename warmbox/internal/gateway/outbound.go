package gateway

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/egress"
)

// proxyPort is where a box with an egress list finds an HTTP proxy, as it does under kern's own flag.
const proxyPort = 3128

// Env returns the variables that the boxes need. Only an egress list has any.
func (n *Network) Env() []string {
	if !n.hasProxy() {
		return nil
	}
	proxy, own := "=http://127.0.0.1:"+strconv.Itoa(proxyPort), "=localhost,127.0.0.1,::1"
	return []string{"HTTP_PROXY" + proxy, "HTTPS_PROXY" + proxy, "http_proxy" + proxy, "https_proxy" + proxy, "NO_PROXY" + own, "no_proxy" + own}
}

// admit counts a connection out of the box, and ends it when the gateway does. If it returns true,
// the caller calls done.
func (g *Gateway) admit(conn *net.TCPConn) (done func(), ok bool) {
	select {
	case g.slots <- struct{}{}:
	default:
		return nil, false
	}
	stop := context.AfterFunc(g.ctx, func() { conn.Close() })
	return func() {
		stop()
		conn.Close()
		<-g.slots
	}, true
}

// serveDirect serves a connection that a box made to the place of host.
func (g *Gateway) serveDirect(conn *net.TCPConn, host string, port int) {
	done, ok := g.admit(conn)
	if !ok {
		g.network.report(&egress.Refusal{Host: host, Port: port, Reason: egress.TooMany})
		reset(conn)
		return
	}
	defer done()
	outside, err := g.rules().Dial(g.ctx, host, port)
	if err != nil {
		g.network.report(err)
		reset(conn)
		return
	}
	g.carry(conn, bufio.NewReader(conn), outside, egress.Rule{Host: host, Port: port}, nil)
}

// serveProxy serves one tunnel, or one plain request.
func (g *Gateway) serveProxy(conn *net.TCPConn) {
	done, ok := g.admit(conn)
	if !ok {
		reset(conn)
		return
	}
	defer done()
	from := bufio.NewReader(conn)
	request, err := egress.ReadRequest(from)
	if err != nil {
		answerFailure(conn, "400 Bad Request", err)
		return
	}
	to := egress.Rule{Host: request.Host, Port: request.Port}
	outside, err := g.rules().Dial(g.ctx, to.Host, to.Port)
	if _, refused := errors.AsType[*egress.Refusal](err); refused {
		g.network.report(err)
		answerFailure(conn, "403 Forbidden", err)
		return
	}
	if err != nil { // its words may name the host's resolver or proxy
		answerFailure(conn, "502 Bad Gateway", fmt.Errorf("the host cannot reach port %d of %s", to.Port, to.Host))
		return
	}
	if request.IsTunnel() {
		_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n")
		request = nil
	}
	g.carry(conn, from, outside, to, request)
}

func answerFailure(conn *net.TCPConn, status string, err error) {
	body := err.Error() + "\n"
	_, _ = fmt.Fprintf(conn, "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s", status, len(body), body)
	// To close with a request's body unread would reset the connection, and lose the answer.
	_ = conn.CloseWrite()
	_ = conn.SetReadDeadline(time.Now().Add(time.Second))
	_, _ = io.Copy(io.Discard, conn)
}

func (g *Gateway) carry(conn *net.TCPConn, from *bufio.Reader, outside egress.Conn, to egress.Rule, request *egress.Request) {
	g.relay(conn, outside.Stream, func() {
		if err := g.rules().Begin(outside, from, to.Host, to.Port, request); err != nil {
			g.network.report(err)
			reset(conn)
			reset(outside.Stream)
			return
		}
		copyStream(outside.Stream, from)
	})
}
