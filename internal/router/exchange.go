package router

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
	"github.com/kern-kernel/kern-kernel/internal/duplex"
	"github.com/kern-kernel/kern-kernel/internal/router/fleet"
	"github.com/kern-kernel/kern-kernel/internal/stall"
)

const (
	// maxKeptBody is the largest body that is kept, so that it can be offered to a second worker.
	maxKeptBody = 256 << 10
	// missingHeader names the workers that a listing or a quota lacks.
	missingHeader = "Kern-Missing-Workers"
)

// errMisdirected is a worker's answer that the request is not for it as it stands. It has done nothing.
var errMisdirected = &fleet.Unavailable{Reason: "moving", Message: "The workers have changed, so nothing was started. Try again."}

var quiet = log.New(io.Discard, "", 0)

// exchange is one request on its way.
type exchange struct {
	router *Router
	fleet  *fleet.Fleet
	user   string // "" without a token
	in     *http.Request
	out    *http.Request // what a worker gets, but for its address, its body and the router's headers
	body   []byte
	stream *clientBody // in the place of body, if that is long. It can be sent only once.
	count  *fleet.Count
	adding int // how many forks it asks for
	isPort bool
	isLink bool
	// unsure has the names whose records may have no sandbox once the exchange has ended.
	unsure []fleet.Name
}

// relay returns when the answer or its WebSocket has ended. After an error it has written nothing.
func (x *exchange) relay(w http.ResponseWriter, send func(*exchange) (*http.Response, error)) (err error) {
	control := http.NewResponseController(w)
	proxy := httputil.ReverseProxy{
		Rewrite: rewrite, ErrorLog: quiet, BufferPool: buffers{},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, failure error) { err = failure },
		Transport: roundTripper(func(out *http.Request) (*http.Response, error) {
			x.out = out
			if err := x.takeBody(control); err != nil {
				return nil, err
			}
			response, err := send(x)
			if err != nil {
				return nil, err
			}
			if x.count != nil {
				tellMissing(response, x.count.Missing)
			}
			if socket, ok := response.Body.(io.ReadWriteCloser); ok && response.StatusCode == http.StatusSwitchingProtocols {
				response.Body = struct{ io.ReadWriteCloser }{socket} // which cannot be half closed, and so ends with its client
			}
			w.Header()["Content-Type"] = nil // or net/http would guess one
			return response, nil
		}),
	}
	defer func() {
		if x.isLink {
			x.router.links.Add(-1)
		}
		x.fleet.ReleaseSoon(x.unsure)
	}()
	duplex.Serve(&proxy, &clientResponse{w, control, x}, x.in)
	return err
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func rewrite(request *httputil.ProxyRequest) {
	in, out := request.In, request.Out
	out.URL.RawQuery = in.URL.RawQuery
	for name, values := range in.Header {
		if name == "Forwarded" || strings.HasPrefix(name, "X-Forwarded-") { // a port's URLs follow them
			out.Header[name] = values
		}
	}
	if in.TLS != nil && in.Header.Get("X-Forwarded-Proto") == "" {
		out.Header.Set("X-Forwarded-Proto", "https")
	}
	for _, name := range []string{"Expect", clusterapi.WorkerHeader, clusterapi.TicketHeader, clusterapi.ElsewhereHeader, clusterapi.RouterHeader} {
		delete(out.Header, name)
	}
}

func (x *exchange) takeBody(control *http.ResponseController) error {
	if x.out.Body == nil {
		return nil
	}
	body := &clientBody{from: x.out.Body, control: control}
	if length := x.out.ContentLength; length > maxKeptBody || length < 0 && x.isPort {
		x.stream = body
		return nil
	}
	first, err := io.ReadAll(io.LimitReader(body, maxKeptBody+1))
	if err != nil {
		return errBody(err)
	} else if len(first) > maxKeptBody {
		x.stream = &clientBody{from: io.MultiReader(bytes.NewReader(first), x.out.Body), control: control}
	} else {
		x.body, x.out.ContentLength, x.out.TransferEncoding = first, int64(len(first)), nil
	}
	return nil
}

func errBody(err error) error {
	return &fleet.Refusal{Status: http.StatusBadRequest, Reason: "bad_request", Message: fmt.Sprintf("The body did not arrive whole: %v.", err)}
}

// decode reads a body that the router needs to understand, and reports whether it could. A worker refuses a bad one.
func (x *exchange) decode(into any) (bool, error) {
	if x.stream != nil {
		return false, &fleet.Refusal{Status: http.StatusRequestEntityTooLarge, Reason: "too_large", Message: "The body is over this route's limit of 256k."}
	}
	return json.Unmarshal(bytes.TrimPrefix(x.body, []byte("\ufeff")), into) == nil, nil
}

func (x *exchange) ctx() context.Context { return x.out.Context() }

// canResend is false once a part of a long body has been read.
func (x *exchange) canResend() bool { return x.stream == nil || !x.stream.begun.Load() }

// sendTo offers the request to a worker. An error that is a [*fleet.Unavailable] means that it may be repeated.
func (x *exchange) sendTo(w *fleet.Worker, ticket string) (*http.Response, error) {
	out := x.out.Clone(x.ctx())
	out.Header.Set(clusterapi.WorkerHeader, w.Status().ID)
	if ticket == clusterapi.NoSandbox && x.isPort {
		out.Header.Del(clusterapi.WorkerHeader)
	} else if ticket != "" {
		out.Header.Set(clusterapi.TicketHeader, ticket)
	}
	if x.count != nil {
		text, _ := json.Marshal(x.count.Beside(w)) // of numbers
		out.Header.Set(clusterapi.ElsewhereHeader, string(text))
	}
	if !x.isPort { // with either, net/http would repeat a cell on a connection that broke
		delete(out.Header, "Idempotency-Key")
		delete(out.Header, "X-Idempotency-Key")
	}
	out.Body = nil
	if x.stream != nil {
		out.Body = io.NopCloser(x.stream)
	} else if len(x.body) > 0 {
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(x.body)), nil }
		out.Body, _ = out.GetBody()
	}
	response, err := w.Send(out)
	switch {
	case err == nil && response.StatusCode == http.StatusMisdirectedRequest && response.Header.Get(clusterapi.WorkerHeader) != "":
		discard(response)
		if response.Header.Get(clusterapi.WorkerHeader) != w.Status().ID {
			x.fleet.Refresh(x.ctx(), w)
		}
		return nil, errMisdirected
	case err == nil:
		return response, nil
	case x.stream != nil && x.stream.failed.Load():
		return nil, errBody(err)
	case errors.Is(err, fleet.ErrNotSent):
		return nil, w.ErrMissing()
	case !x.isPort && x.out.Method != http.MethodPost && x.out.Method != http.MethodPatch:
		return nil, &fleet.Unavailable{Reason: "worker_lost", Message: "The connection to the worker was lost. The request can safely be repeated."}
	}
	if x.ctx().Err() == nil {
		x.router.warn.Warn("a request was lost on its way", "route", x.in.Pattern, "worker", w.Name, "error", err)
	}
	return nil, err
}

func isUnavailable(err error) bool {
	_, ok := errors.AsType[*fleet.Unavailable](err)
	return ok
}

// discard keeps the connection for the next request.
func discard(response *http.Response) {
	_, _ = io.CopyN(io.Discard, response.Body, 1<<16)
	response.Body.Close()
}

func tellMissing(response *http.Response, names []string) {
	if len(names) > 0 {
		response.Header.Set(missingHeader, strings.Join(names, ", "))
		if response.Header.Get("Access-Control-Expose-Headers") != "" {
			response.Header.Add("Access-Control-Expose-Headers", missingHeader)
		}
	}
}

// clientBody gives up on a client that stops sending.
type clientBody struct {
	from          io.Reader
	control       *http.ResponseController
	begun, failed atomic.Bool
}

func (b *clientBody) Read(data []byte) (int, error) {
	b.begun.Store(true)
	_ = b.control.SetReadDeadline(time.Now().Add(stall.Timeout)) // without deadlines the read is still worth trying
	n, err := b.from.Read(data)
	if err == io.EOF { // net/http goes on reading to notice a client that leaves
		_ = b.control.SetReadDeadline(time.Time{})
	} else if err != nil {
		b.failed.Store(true)
	}
	return n, err
}

// clientResponse gives up on a client that stops reading, as a worker does on all routes but a port's.
type clientResponse struct {
	http.ResponseWriter
	control *http.ResponseController
	x       *exchange
}

func (w *clientResponse) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *clientResponse) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := w.control.Hijack()
	return clientSocket{conn}, buffers, err
}

// clientSocket cannot be half closed, and so ends when its worker closes.
type clientSocket struct{ net.Conn }

// Write leaves it to Read to notice a client that has gone, so that the worker gets its last pongs.
func (c clientSocket) Write(data []byte) (int, error) {
	_, _ = c.Conn.Write(data)
	return len(data), nil
}

func (w *clientResponse) Write(data []byte) (int, error) {
	if w.x.isPort {
		return w.ResponseWriter.Write(data)
	}
	defer func() { _ = w.control.SetWriteDeadline(time.Time{}) }() // a stream may be quiet for long
	return stall.Writer{To: w.ResponseWriter, SetDeadline: w.control.SetWriteDeadline}.Write(data)
}

const bufferSize = 32 << 10

var spareBuffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

type buffers struct{}

func (buffers) Get() []byte     { return spareBuffers.Get().(*[bufferSize]byte)[:] }
func (buffers) Put(used []byte) { spareBuffers.Put((*[bufferSize]byte)(used)) }
