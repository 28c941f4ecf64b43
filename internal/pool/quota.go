package pool

import "sync"

// quota bounds how many places are held at once, and lets close wait until all are given back.
type quota struct {
	limit   int
	errFull error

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
	case q.held >= q.limit:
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
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.holders.Wait()
}
