package jupyter

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

const (
	maxWaiting      = 100_000
	maxWaitingBytes = 256 << 20

	// "Run all" sends its cells one by one, and the first can fail here before the second has arrived.
	// So a failure that aborts the queue is not reported until no cell has come for burstGap.
	burstGap     = 20 * time.Millisecond
	maxBurstWait = time.Second
)

var errAborted = errors.New("an earlier cell failed")

// queue serves requests one at a time, in order, with one exception: once a cell has reached the box,
// comm messages are served beside it, also one at a time. The box handles each when the cell awaits or
// ends, and the next request starts only when both are done. A comm message passes waiting cells only if
// the running one may be awaiting it, as they would otherwise wait for each other.
//
// The queue decides only the order that Jupyter's clients expect, and which requests are refused. When a
// request reaches the interpreter is cellrunner's decision.
type queue struct {
	serve func(context.Context, *request)
	open  context.Context // ends with close
	shut  context.CancelCauseFunc

	mu           sync.Mutex
	changed      sync.Cond
	life         context.Context // ends with restart or close
	endLife      context.CancelCauseFunc
	waiting      []*request
	waitingBytes int
	lastCellAt   time.Time
	cells        int // how many have arrived

	cell        cellStage
	interrupted bool // an interrupt came while cell was announced
	servingComm bool
}

// cellStage is how far the current request has come, if it is a cell.
type cellStage int

const (
	noCell    cellStage = iota
	announced           // clients see it as busy, but the box may not have it yet
	inBox
	inBoxAwaiting // and its code has a way to await
)

func newQueue(serve func(context.Context, *request)) *queue {
	q := &queue{serve: serve}
	q.changed.L = &q.mu
	q.open, q.shut = context.WithCancelCause(context.Background())
	q.life, q.endLife = context.WithCancelCause(q.open)
	return q
}

func (q *queue) add(r *request) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.open.Err() != nil {
		return cellrunner.ErrClosed
	}
	if len(q.waiting) >= maxWaiting || len(q.waiting) > 0 && q.waitingBytes+r.size > maxWaitingBytes {
		return ErrQueueFull
	}
	q.waiting = append(q.waiting, r)
	q.waitingBytes += r.size
	switch r.handler.lane {
	case cellLane:
		q.cells++
		r.arrival, q.lastCellAt = q.cells, time.Now()
	case commLane:
		q.startComms()
	}
	q.changed.Signal()
	return nil
}

// withdraw removes r, and reports whether it was still waiting.
func (q *queue) withdraw(r *request) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.waiting, r)
	if i >= 0 {
		q.take(i)
		q.startComms()
	}
	return i >= 0
}

// take removes waiting[i], at a cost that depends on i and not on what waits behind it.
func (q *queue) take(i int) *request {
	r := q.waiting[i]
	copy(q.waiting[1:], q.waiting[:i])
	q.waiting[0] = nil
	if len(q.waiting) == 1 {
		q.waiting = q.waiting[:0]
	} else {
		q.waiting = q.waiting[1:]
	}
	q.waitingBytes -= r.size
	return r
}

// work serves requests until the queue is closed and empty.
func (q *queue) work() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for {
		for q.servingComm || len(q.waiting) == 0 && q.open.Err() == nil {
			q.changed.Wait()
		}
		if len(q.waiting) == 0 {
			return
		}
		q.serveUnlocked(q.take(0))
	}
}

func (q *queue) serveUnlocked(r *request) {
	life := q.life
	q.mu.Unlock()
	defer q.mu.Lock()
	q.serve(life, r)
}

// nextComm returns the index of a comm message that may be served beside the running cell, or -1.
func (q *queue) nextComm() int {
	if q.cell < inBox {
		return -1
	}
	i := slices.IndexFunc(q.waiting, func(r *request) bool {
		passable := r.handler.lane == queryLane || r.handler.lane == cellLane && q.cell == inBoxAwaiting
		return !passable
	})
	if i < 0 || q.waiting[i].handler.lane != commLane {
		return -1
	}
	return i
}

func (q *queue) startComms() {
	if q.servingComm || q.nextComm() < 0 {
		return
	}
	q.servingComm = true
	go func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		for i := q.nextComm(); i >= 0; i = q.nextComm() {
			q.serveUnlocked(q.take(i))
		}
		q.servingComm = false
		q.changed.Signal()
	}()
}

// setStage records the running cell's progress, and reports whether an interrupt was waiting for it.
func (q *queue) setStage(stage cellStage) (interrupted bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	interrupted, q.interrupted, q.cell = q.interrupted, false, stage
	q.startComms()
	return interrupted
}

// noteInterrupt keeps an interrupt for a cell that is on its way to the box, which may not know of it yet.
func (q *queue) noteInterrupt() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.interrupted = q.cell == announced
}

// awaitBurst waits until cells stop arriving, and returns the arrival of the last one.
func (q *queue) awaitBurst() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	for start := time.Now(); time.Since(start) < maxBurstWait; {
		wait := burstGap - time.Since(q.lastCellAt)
		if wait <= 0 {
			break
		}
		q.mu.Unlock()
		time.Sleep(wait)
		q.mu.Lock()
	}
	return q.cells
}

// abortCells refuses the waiting cells of clients, up to the one with that arrival.
func (q *queue) abortCells(last int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, r := range q.waiting {
		if r.handler.lane == cellLane && r.from != nil && r.arrival <= last {
			r.refusal = errAborted
		}
	}
}

// restart ends what runs, refuses what waits, and queues r.
func (q *queue) restart(r *request) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.open.Err() != nil {
		return cellrunner.ErrClosed
	}
	q.endLife(ErrRestarted)
	q.life, q.endLife = context.WithCancelCause(q.open)
	for _, earlier := range q.waiting {
		if earlier.handler.lane != restartLane {
			earlier.refusal = ErrRestarted
		}
	}
	q.waiting = append(q.waiting, r)
	q.changed.Signal()
	return nil
}

// close ends what runs and refuses what waits. work returns when all have been answered.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.shut(cellrunner.ErrClosed)
	for _, r := range q.waiting {
		r.refusal = cellrunner.ErrClosed
	}
	q.changed.Signal()
}
