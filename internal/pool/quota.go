package pool

import (
	"context"
	"sync"
)

// quota bounds how many places are held at once, and lets close wait until all are given back.
type quota struct {
	limit     int // zero for none
	errFull   error
	elsewhere news // places on other workers, which count too

	mu      sync.Mutex
	held    int
	closed  bool
	holders sync.WaitGroup
}

// acquire takes a place, which the caller must release, also if it panics.
func (q *quota) acquire() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed:
		return errShuttingDown
	case q.limit > 0 && q.held+q.elsewhere.get() >= q.limit:
		return q.errFull
	}
	q.held++
	q.holders.Add(1)
	return nil
}

func (q *quota) release() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.held--
	q.holders.Done()
}

func (q *quota) count() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.held
}

// close refuses further places, and waits for those that are held.
func (q *quota) close() {
	q.shut()
	q.holders.Wait()
}

func (q *quota) shut() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
}

// turns lets some go on at once, and some more wait.
type turns struct {
	places quota         // for those that wait or go on
	slots  chan struct{} // holds a value for each that no longer waits
}

func newTurns(atOnce, waiting int, errFull error) *turns {
	return &turns{places: quota{limit: atOnce + waiting, errFull: errFull}, slots: make(chan struct{}, atOnce)}
}

// await returns when it is the caller's turn, which the caller must end. A nil turns sets no limit.
func (t *turns) await(ctx context.Context) error {
	if t == nil {
		return nil
	}
	if err := t.places.acquire(); err != nil {
		return err
	}
	select {
	case t.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		t.places.release()
		return ctx.Err()
	}
}

func (t *turns) end() {
	if t != nil {
		<-t.slots
		t.places.release()
	}
}
