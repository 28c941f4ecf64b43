package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
)

const (
	dialTimeout = 5 * time.Second
	// callTimeout bounds a call that does not carry or erase files.
	callTimeout = 10 * time.Second
)

// ErrNotSent marks the failure of a request that cannot have reached its worker.
var ErrNotSent = errors.New("the request was not sent")

// Worker is one address. It is safe for concurrent use.
type Worker struct {
	// Name is the pod's, or the URL.
	Name string

	fleet     *Fleet
	url       *url.URL
	hash      uint64 // of the name
	transport *http.Transport
	ctx       context.Context // ends when the worker is taken off the list, and closes its connections
	remove    context.CancelFunc
	asking    sync.Mutex
	state     atomic.Pointer[state]
	underWay  atomic.Int64
	tending   atomic.Bool
}

// state is what a worker last said. It keeps the ID while the worker is down.
type state struct {
	clusterapi.Status
	asked time.Time
	err   error // why it is down
}

func (f *Fleet) newWorker(name string, address *url.URL) *Worker {
	w := &Worker{Name: name, fleet: f, url: address, hash: hashOf(name)}
	w.ctx, w.remove = context.WithCancel(f.ctx)
	w.state.Store(&state{err: errors.New("it has not been asked yet")})
	w.transport = &http.Transport{
		DialContext: w.dial, DisableCompression: true, TLSHandshakeTimeout: dialTimeout,
		MaxIdleConnsPerHost: 256, IdleConnTimeout: 30 * time.Second, // well before a worker closes them
	}
	return w
}

func (w *Worker) dial(ctx context.Context, network, address string) (net.Conn, error) {
	probes := net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 4}
	dialer := net.Dialer{Timeout: dialTimeout, KeepAliveConfig: probes, Control: limitSilence}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	// A pod that has just ended may leave the list before its last answers have been read.
	return &workerConn{conn, context.AfterFunc(w.ctx, func() { time.AfterFunc(dialTimeout, func() { conn.Close() }) })}, nil
}

// limitSilence ends a connection to a machine that has vanished. Linux would try for a quarter of an hour.
func limitSilence(_, _ string, conn syscall.RawConn) error {
	return conn.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, 45_000) // it works without, too
	})
}

type workerConn struct {
	net.Conn
	unwatch func() bool
}

func (c *workerConn) Close() error {
	c.unwatch()
	return c.Conn.Close()
}

// Status returns what the worker last said.
func (w *Worker) Status() *clusterapi.Status { return &w.state.Load().Status }

// IsUp reports whether the worker answered last time.
func (w *Worker) IsUp() bool { return w.state.Load().err == nil }

// peer is the worker as records name it. The sandboxes of one with no state folder end with its
// process, so the next process at that address may take its place.
func (w *Worker) peer() clusterapi.Peer {
	status := w.Status()
	if status.ID != "" && !status.Lasts {
		return clusterapi.Peer{ID: "temporary:" + w.Name, Name: w.Name}
	}
	return clusterapi.Peer{ID: status.ID, Name: w.Name}
}

// Send passes a client's request on, with its Host. It sets the address in r.URL.
func (w *Worker) Send(r *http.Request) (*http.Response, error) {
	if w.Status().Closing {
		return nil, fmt.Errorf("%w: the worker is stopping", ErrNotSent)
	}
	w.underWay.Add(1)
	defer w.underWay.Add(-1)
	r.URL.Scheme, r.URL.Host = w.url.Scheme, w.url.Host
	return w.transport.RoundTrip(r)
}

// Refusal is a worker's answer to a call that it did not carry out.
type Refusal struct {
	Status  int    `json:"-"`
	Message string `json:"message"`
	Reason  string `json:"reason"`
}

func (r *Refusal) Error() string { return r.Message }

// open makes a call, and returns its answer. With meant, only the worker of that ID carries it out.
func (w *Worker) open(ctx context.Context, name, meant string, body io.Reader, header http.Header) (io.ReadCloser, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url.String()+clusterapi.Prefix+name, body)
	if err != nil {
		return nil, err
	}
	r.Host, r.Header = "localhost", header
	r.Header.Set("Authorization", "token "+w.fleet.config.Token())
	r.Header.Set(clusterapi.WorkerHeader, meant)
	r.Header["Idempotency-Key"] = nil // so that net/http repeats it on a connection that had gone stale
	response, err := w.transport.RoundTrip(r)
	if err != nil {
		return nil, err
	} else if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	refusal := &Refusal{Status: response.StatusCode}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(refusal) != nil || refusal.Reason == "not_found" {
		refusal.Message = fmt.Sprintf("it answers %d, and is no kern-kernel serve, or too old a one", response.StatusCode)
	} else if refusal.Reason == "bad_token" {
		refusal.Message = "it refuses the router's token; give both the same --token and --tokens"
	}
	return nil, refusal
}

func encode(value any) *bytes.Reader {
	text, _ := json.Marshal(value) // of plain values
	return bytes.NewReader(text)
}

// call decodes the answer into answer, which may be nil. It fails unless the worker is still that peer.
func (w *Worker) call(ctx context.Context, name string, asked clusterapi.Request, answer any) error {
	if name != clusterapi.CallDrop && name != clusterapi.CallDiscard {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callTimeout)
		defer cancel()
	}
	meant := w.Status().ID
	if name == clusterapi.CallStatus {
		meant = ""
	} else if meant == "" {
		return w.state.Load().err
	}
	body, err := w.open(ctx, name, meant, encode(asked), http.Header{})
	if err != nil {
		return err
	}
	defer body.Close()
	text, err := io.ReadAll(body)
	if err != nil || answer == nil {
		return err
	}
	return json.Unmarshal(text, answer)
}
