package web

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/cellrequest"
	"github.com/kern-kernel/kern-kernel/internal/channels"
	"github.com/kern-kernel/kern-kernel/internal/jsonio"
	"github.com/kern-kernel/kern-kernel/internal/pool"
)

const (
	maxCellBytes = 16 << 20
	// lineOverhead is what a queued line costs beyond its content.
	lineOverhead = 256
	ndjson       = "application/x-ndjson"
)

type runFunc func(context.Context, cellrunner.Cell) (*cellrunner.Result, error)

// answer is a result, with the id that the request had.
type answer struct {
	Event string          `json:"event,omitempty"`
	ID    json.RawMessage `json:"id,omitempty"`
	*cellrunner.Result
}

func (s *Server) run(w http.ResponseWriter, r *http.Request) error {
	return s.serveCell(w, r, func(ctx context.Context, cell cellrunner.Cell) (*cellrunner.Result, error) {
		return s.pool.Run(ctx, userOf(r), cell)
	})
}

func (s *Server) execute(w http.ResponseWriter, r *http.Request, k *pool.Kernel) error {
	k.Touch()
	return s.serveCell(w, r, k.Execute)
}

// serveCell answers 200 for every cell that ran, however it ended. A client that leaves cancels its cell.
func (s *Server) serveCell(w http.ResponseWriter, r *http.Request, run runFunc) error {
	body, err := readBody(w, r, maxCellBytes)
	if err != nil {
		return err
	}
	request, err := cellrequest.Parse(body)
	if err != nil {
		return badRequest("%v", err)
	}
	finish := func(cell cellrunner.Cell) (answer, error) {
		result, err := run(r.Context(), cell)
		if err == nil {
			s.countCell(result)
		}
		return answer{ID: request.ID, Result: result}, err
	}
	if wantsStream(r) {
		return streamCell(w, request.Cell(), finish, channels.MaxBacklog(s.pool.Policy().MaxOutput))
	}
	done, err := finish(request.Cell())
	if err == nil {
		writeJSON(w, http.StatusOK, done)
	}
	return err
}

func wantsStream(r *http.Request) bool {
	return isSet(r, "stream") || strings.Contains(r.Header.Get("Accept"), ndjson)
}

// eventLine is one line of a streamed answer.
type eventLine struct {
	Event     cellrunner.EventKind `json:"event"`
	Text      string               `json:"text,omitempty"`
	Data      cellrunner.Bundle    `json:"data,omitempty"`
	Metadata  json.RawMessage      `json:"metadata,omitempty"`
	DisplayID string               `json:"display_id,omitempty"`
	Wait      bool                 `json:"wait,omitempty"`
	*cellrunner.CellError
}

// eventQueue stands between a cell and its client, so that a client that stops reading does not hold up
// the kernel. Past its limit it drops events; the last line still has the whole result.
type eventQueue struct {
	wake chan struct{}

	mu      sync.Mutex
	lines   []eventLine
	size    int
	limit   int
	dropped bool
}

func (q *eventQueue) add(event cellrunner.Event) {
	if event.Kind == cellrunner.EventComm {
		return
	}
	size := lineOverhead + len(event.Text) + len(event.Metadata)
	for _, value := range event.Data {
		size += len(value)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.size+size <= q.limit {
		q.size += size
		q.lines = append(q.lines, eventLine{event.Kind, event.Text, event.Data, event.Metadata, event.DisplayID, event.Wait, event.Error})
	} else if !q.dropped {
		q.dropped = true
		q.lines = append(q.lines, eventLine{Event: "dropped"})
	}
	select {
	case q.wake <- struct{}{}:
	default: // a wake-up is waiting already
	}
}

func (q *eventQueue) take() []eventLine {
	q.mu.Lock()
	defer q.mu.Unlock()
	lines := q.lines
	q.lines, q.size, q.dropped = nil, 0, false
	return lines
}

// streamCell writes each event as it happens, and then the result. The status waits for the first line,
// so that a request that is refused still gets its own. The cell has a goroutine, which ends before the return.
func streamCell(w http.ResponseWriter, cell cellrunner.Cell, finish func(cellrunner.Cell) (answer, error), limit int) error {
	queue := &eventQueue{wake: make(chan struct{}, 1), limit: limit}
	cell.OnEvent = queue.add
	var done answer
	var failure error
	var panicked string
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer func() {
			if cause := recover(); cause != nil {
				panicked = fmt.Sprintf("%v\n%s", cause, debug.Stack())
			}
		}()
		done, failure = finish(cell)
	}()

	begun := false
	write := func(line any) {
		if !begun {
			w.Header().Set("Content-Type", ndjson)
			w.Header().Set("X-Accel-Buffering", "no")
			begun = true
		}
		_ = jsonio.WriteLine(deadlineResponse{w}, line) // a failed write cancels the request, and so the cell
	}
	for running := true; running; {
		select {
		case <-queue.wake:
		case <-ended:
			running = false
		}
		for _, line := range queue.take() {
			write(line)
		}
		if begun && running {
			control := http.NewResponseController(w)
			_ = control.Flush()                       // as above
			_ = control.SetWriteDeadline(time.Time{}) // HTTP/2 would end a quiet stream at the deadline
		}
	}
	switch {
	case panicked != "":
		panic(panicked) // here net/http ends only the request; on the cell's goroutine it would end the server
	case failure == nil:
		done.Event = "done"
		write(done)
	case begun:
		problem := asProblem(failure)
		write(map[string]string{"event": "failed", "message": problem.Message, "reason": problem.Reason})
	default:
		return failure
	}
	return nil
}
