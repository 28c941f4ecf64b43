package install

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
)

const (
	// SocketName is the socket in [Server.Dir].
	SocketName = "socket"

	maxClients     = 8
	maxRequestSize = 4 << 20 // a lock file has many hashes
	// patience bounds the wait for a request, and for a client to take one piece of the answer.
	patience = 30 * time.Second
)

// Verdict says what the client does next.
type Verdict string

// The verdicts.
const (
	Done    Verdict = "done"    // exit with Status
	Online  Verdict = "online"  // run the tool in the cell's box, which can reach an index
	Offline Verdict = "offline" // run it there with no index
	Refused Verdict = "refused" // fail with Message
)

// Answer is one line from the host. Those before the last have only Stdout or Stderr.
type Answer struct {
	Stdout  string  `json:"stdout,omitempty"`
	Stderr  string  `json:"stderr,omitempty"`
	Verdict Verdict `json:"verdict,omitempty"`
	Status  int     `json:"status,omitempty"`
	Message string  `json:"message,omitempty"`
	// Env holds K=V variables for the tool, under Online.
	Env []string `json:"env,omitempty"`
}

// Handler returns the last answer to a request, and may send output before it. ctx ends when the client leaves.
type Handler func(ctx context.Context, r *Request, send func(Answer)) Answer

// Server listens on a Unix socket that boxes are given, so that any process in them can ask. A client
// sends one line of JSON, and reads lines of JSON. It interrupts by closing the connection.
//
// The server owns a goroutine that accepts, and two for each client. Close waits for them.
type Server struct {
	folder   *hostdirs.Scratch
	listener *net.UnixListener
	stop     context.CancelFunc
	work     sync.WaitGroup
}

// Listen starts a server.
func Listen(handle Handler) (*Server, error) {
	folder, err := hostdirs.NewScratch("install")
	if err != nil {
		return nil, err
	}
	listener, err := listenIn(folder.Path)
	if err != nil {
		_ = folder.Remove() // the first error says more
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{folder: folder, listener: listener, stop: stop}
	s.work.Go(func() { s.accept(ctx, handle) })
	return s, nil
}

// listenIn goes through a descriptor, since a socket's path can have only 107 bytes.
func listenIn(dir string) (*net.UnixListener, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), SocketName)})
	if err == nil {
		listener.SetUnlinkOnClose(false) // that path will lead elsewhere by then
	}
	return listener, err
}

// Dir returns the folder to mount, read-only.
func (s *Server) Dir() string { return s.folder.Path }

// Close ends the requests, and removes the folder.
func (s *Server) Close() error {
	s.stop()
	s.listener.Close()
	s.work.Wait()
	return s.folder.Remove()
}

func (s *Server) accept(ctx context.Context, handle Handler) {
	clients := make(chan struct{}, maxClients)
	for {
		select {
		case clients <- struct{}{}:
		case <-ctx.Done():
			return
		}
		conn, err := s.listener.Accept()
		if err != nil { // closed, or out of descriptors for now
			<-clients
			select {
			case <-time.After(100 * time.Millisecond):
			case <-ctx.Done():
			}
			continue
		}
		s.work.Go(func() {
			defer func() { <-clients }()
			s.serve(ctx, conn, handle)
		})
	}
}

func (s *Server) serve(ctx context.Context, conn net.Conn, handle Handler) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { conn.Close() })
	send := func(answer Answer) {
		if conn.SetWriteDeadline(time.Now().Add(patience)) != nil || json.NewEncoder(conn).Encode(answer) != nil {
			cancel()
		}
	}

	var request Request
	tooSlow := time.AfterFunc(patience, cancel)
	err := json.NewDecoder(io.LimitReader(conn, maxRequestSize)).Decode(&request)
	tooSlow.Stop()
	if err != nil {
		send(Answer{Verdict: Refused, Message: "the request to install is malformed, or too large."})
		return
	}
	s.work.Go(func() {
		_, _ = io.CopyN(io.Discard, conn, 1<<10) // a client sends no more, so this returns when it leaves
		cancel()
	})
	send(handle(ctx, &request, send))
}
