package egress

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/textproto"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// maxHead bounds the head of an HTTP message.
const maxHead = 64 << 10

// ErrBadRequest is the error for what is not the head of an HTTP/1 request.
var ErrBadRequest = errors.New("that is not an HTTP request")

// Request is the head of an HTTP/1 request from a box.
type Request struct {
	// Host and Port are what a request to a proxy names. Host is normalised, and may be anything.
	Host string
	Port int

	method, path, version string
	header                textproto.MIMEHeader
}

func endsHead(text []byte) bool {
	return bytes.HasSuffix(text, []byte("\n\r\n")) || bytes.HasSuffix(text, []byte("\n\n"))
}

// ReadRequest reads a head, and leaves the body in from.
func ReadRequest(from *bufio.Reader) (*Request, error) {
	var head []byte
	for !endsHead(head) {
		next, err := from.ReadByte()
		if err != nil || len(head) == maxHead {
			return nil, ErrBadRequest
		}
		head = append(head, next)
	}
	text := textproto.NewReader(bufio.NewReader(bytes.NewReader(head)))
	line, _ := text.ReadLine()
	header, err := text.ReadMIMEHeader()
	words := strings.Split(line, " ")
	if err != nil || len(words) != 3 || !httpguts.ValidHeaderFieldName(words[0]) || words[2] != "HTTP/1.1" && words[2] != "HTTP/1.0" {
		return nil, ErrBadRequest
	}
	for name := range header {
		if !httpguts.ValidHeaderFieldName(name) {
			return nil, ErrBadRequest
		}
	}
	r := &Request{method: words[0], version: words[2], header: header}
	return r, r.readTarget(words[1])
}

func (r *Request) readTarget(target string) error {
	if r.IsTunnel() {
		target = "http://" + target
	}
	parsed, err := url.ParseRequestURI(target)
	if err != nil || parsed.Opaque != "" || parsed.Scheme != "" && parsed.Scheme != "http" {
		return ErrBadRequest
	}
	port, err := strconv.ParseUint(cmp.Or(parsed.Port(), "80"), 10, 16)
	r.Host, r.Port, r.path = Normalise(parsed.Hostname()), int(port), parsed.RequestURI()
	if err != nil || !strings.HasPrefix(r.path, "/") {
		return ErrBadRequest
	}
	return nil
}

// IsTunnel reports whether the method is CONNECT.
func (r *Request) IsTunnel() bool { return strings.EqualFold(r.method, "CONNECT") }

// head returns the request as the last one on a connection to host. proxy is as in Conn.
func (r *Request) head(host string, port int, proxy *url.URL) []byte {
	authority := strings.TrimSuffix(net.JoinHostPort(host, strconv.Itoa(port)), ":80")
	header, target, extra := maps.Clone(r.header), r.path, ""
	if proxy != nil {
		target, extra = "http://"+authority+r.path, authorization(proxy)
		header.Del("Upgrade")
		header.Del("Max-Forwards") // with it, a proxy would echo the request, and its password
	}
	if header.Get("Upgrade") == "" {
		header.Set("Connection", "close")
	}
	head := fmt.Appendf(nil, "%s %s %s\r\nHost: %s\r\n%s", r.method, target, r.version, authority, extra)
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			if name != "Host" && !strings.HasPrefix(name, "Proxy-") {
				head = fmt.Appendf(head, "%s: %s\r\n", name, value)
			}
		}
	}
	return append(head, "\r\n"...)
}

// bodyLength fails unless every reader of the request must agree on where it ends.
func (r *Request) bodyLength() (int64, error) {
	lengths := r.header["Content-Length"]
	if r.IsTunnel() || r.header["Transfer-Encoding"] != nil || len(lengths) > 1 {
		return 0, ErrBadRequest
	}
	if len(lengths) == 0 {
		return 0, nil
	}
	length, err := strconv.ParseUint(lengths[0], 10, 63)
	if err != nil || length > 0 && (r.method == "GET" || r.method == "HEAD") {
		return 0, ErrBadRequest
	}
	return int64(length), nil
}

// forward sends one request and its body to a proxy, and drops whatever follows them.
func (r *Request) forward(to Conn, from io.Reader, host string, port int) error {
	length, err := r.bodyLength()
	if err != nil {
		return err
	}
	if _, err := io.Copy(to, io.MultiReader(bytes.NewReader(r.head(host, port, to.Proxy)), io.LimitReader(from, length))); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, from)
	return err
}
