package web

import (
	"io"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// hurried is a listener whose connections meet their read deadlines a hundred times sooner.
type hurried struct{ net.Listener }

type hurriedConn struct{ net.Conn }

func (l hurried) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return hurriedConn{conn}, err
}

func (c hurriedConn) SetReadDeadline(at time.Time) error {
	if left := time.Until(at); left > 0 {
		at = time.Now().Add(left / 100)
	}
	return c.Conn.SetReadDeadline(at)
}

func TestARefusedRequestThatStallsInItsBodyIsClosed(t *testing.T) {
	server := httptest.NewUnstartedServer(newTestServer(t, Config{}))
	server.Listener = hurried{server.Listener}
	server.Start()
	defer server.Close()
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = io.WriteString(conn, "POST /api/run HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{")
	if answer, err := io.ReadAll(conn); err != nil || !strings.HasPrefix(string(answer), "HTTP/1.1 40") {
		t.Errorf("got %q, %v", answer, err)
	}
}
