package egress

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
)

const tlsHandshake = 0x16

var errNotTLS = errors.New("that is not a TLS greeting")

// Begin checks and sends the start of what a box writes to a connection that Dial made for host and
// port. After it, the rest of from is to be copied as it is. request is a head that has been read
// from it already, or nil.
func (rules Rules) Begin(to Conn, from *bufio.Reader, host string, port int, request *Request) error {
	var start []byte
	var err error
	switch {
	case to.Proxy != nil:
		if request == nil {
			request, err = ReadRequest(from)
		}
		if err != nil {
			return err
		}
		return request.forward(to, from, host, port)
	case request != nil:
		start = request.head(host, port, nil)
	case port == HTTPSPort && IsName(host):
		// One address often serves many sites, and the name in the greeting picks among them.
		var name string
		name, start, err = readGreeting(from)
		if err == nil && name != "" && !rules.Allows(name, port) {
			err = &Refusal{Host: name, Port: port}
		}
	}
	if err == nil && len(start) > 0 {
		_, err = to.Write(start)
	}
	return err
}

// readGreeting returns the server's name in a TLS ClientHello, and all that it has read. It reads
// nothing of another protocol.
func readGreeting(from *bufio.Reader) (name string, read []byte, err error) {
	if first, _ := from.Peek(1); len(first) == 0 || first[0] != tlsHandshake {
		return "", nil, nil
	}
	var copied bytes.Buffer
	err = errNotTLS
	config := &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		name, err = Normalise(hello.ServerName), nil
		return nil, io.EOF // that is enough
	}}
	_ = tls.Server(readOnly{reader: io.TeeReader(io.LimitReader(from, maxHead), &copied)}, config).Handshake()
	return name, copied.Bytes(), err
}

// readOnly is as much of a connection as it takes to read a greeting.
type readOnly struct {
	net.Conn
	reader io.Reader
}

func (c readOnly) Read(p []byte) (int, error) { return c.reader.Read(p) }
func (readOnly) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }
