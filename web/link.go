package web

import (
	"context"
	"net/http"
	"strconv"
	"sync"

	"github.com/gorilla/websocket"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
	"github.com/kern-kernel/kern-kernel/internal/link"
)

// maxLinks bounds one user's links. A library has one for each call under way.
const maxLinks = 2048

// links are the open connections of the libraries.
type links struct {
	mu     sync.Mutex
	open   map[string]map[*http.Request]context.CancelFunc // by user
	closed bool
	ended  sync.WaitGroup
}

// add returns a context that close ends. The caller calls done when its link has ended.
func (l *links) add(r *http.Request) (ctx context.Context, done func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	user := userOf(r)
	switch {
	case l.closed:
		return nil, nil, refuse(http.StatusServiceUnavailable, "shutting_down", "The server is shutting down.")
	case len(l.open[user]) == maxLinks:
		return nil, nil, refuse(http.StatusTooManyRequests, "max_connections", "You have %d links open. Close one first.", maxLinks)
	case l.open == nil:
		l.open = map[string]map[*http.Request]context.CancelFunc{}
	}
	if l.open[user] == nil {
		l.open[user] = map[*http.Request]context.CancelFunc{}
	}
	ctx, cancel := context.WithCancel(r.Context())
	l.open[user][r] = cancel
	l.ended.Add(1)
	return ctx, func() {
		cancel()
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.open[user], r)
		l.ended.Done()
	}, nil
}

func (l *links) close() {
	l.mu.Lock()
	l.closed = true
	for _, ofUser := range l.open {
		for _, cancel := range ofUser {
			cancel()
		}
	}
	l.mu.Unlock()
	l.ended.Wait()
}

// serveLink returns when the WebSocket has ended. The sandbox need not exist: the first message can create it.
func (s *Server) serveLink(w http.ResponseWriter, r *http.Request) error {
	if !websocket.IsWebSocketUpgrade(r) {
		if _, err := s.pool.Sandbox(userOf(r), r.PathValue("sandbox")); err != nil {
			return err
		}
		return badRequest("This route is a WebSocket, for the libraries. To run a cell in one request, POST to execute.")
	}
	ctx, done, err := s.links.add(r)
	if err != nil {
		return err
	}
	defer done()
	ws, err := upgrade(w, r)
	if ws == nil {
		return err
	}
	usher := &usher{router: r.Header.Get(clusterapi.RouterHeader), close: func() { ws.Close() }}
	s.ushers.Store(usher, nil)
	defer s.ushers.Delete(usher)
	link.Serve(ctx, ws, link.Host{
		Pool: s.pool, Owner: userOf(r), Name: r.PathValue("sandbox"), Private: s.config.Private, Ran: s.countCell, Begin: usher.begin,
		Refused: func(op string, err error) *link.Problem {
			told := s.refuseOnLink(r, op, err)
			if told.Reason == "moving" { // the next link leads to the sandbox's next worker
				told.RetryAfter = 1
				usher.dismiss()
			}
			return told
		},
	})
	return nil
}

func (s *Server) refuseOnLink(r *http.Request, op string, err error) *link.Problem {
	told, refusal := link.ProblemOf(err), asProblem(err)
	switch {
	case told != nil:
		refusal = refuse(http.StatusBadRequest, told.Reason, "%s", told.Message)
	case s.config.Private: // whose flags are the library's options
		told = &link.Problem{Message: link.Reword(refusal.Message), Reason: refusal.Reason}
	default:
		told = &link.Problem{Message: refusal.Message, Reason: refusal.Reason}
	}
	switch refusal.status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		if op != "fork" || refusal.status != http.StatusTooManyRequests { // most likely the caller's own forks are in the way
			told.RetryAfter, _ = strconv.Atoi(retryAfter) // it is a number
		}
	case http.StatusInternalServerError:
		s.log.Error("a library's call failed", "error", err)
	}
	s.auditRefusal(r, callerOf(r), "LINK "+op[:min(len(op), 20)], refusal)
	return told
}
