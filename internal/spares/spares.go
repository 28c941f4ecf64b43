// Package spares keeps things that are slow to start ready for use: boxes, and whole kernels.
package spares

import (
	"slices"
	"sync"
	"time"
)

// refillDelay keeps the start of a new spare from competing with the first use of the last. After two
// Takes within demandWithin there is none, since the next is likely to wait for that start.
const refillDelay, demandWithin = 5 * time.Millisecond, 25 * time.Millisecond

// Spare is something that a Pool can hold.
type Spare interface {
	// Alive reports, without waiting, whether the spare is ready or still starting.
	Alive() bool
	Close() error
}

// Pool holds a fixed number of spares, and hands each out once. It starts new ones only after a Take,
// so a start that keeps failing is tried no more often than a spare is asked for.
type Pool[T Spare] struct {
	start func() (T, error)
	work  sync.WaitGroup // goroutines that start or close spares

	mu       sync.Mutex
	size     int
	ready    []T
	starting int
	closed   bool
	taken    time.Time // of the last Take
}

// New starts size spares. start should return as soon as a spare has begun to boot, and must report
// its own errors: the pool only goes without that spare.
func New[T Spare](size int, start func() (T, error)) *Pool[T] {
	p := &Pool[T]{size: size, start: start}
	p.refill()
	return p
}

// Take returns the oldest live spare, if there is one. The caller closes it.
func (p *Pool[T]) Take() (spare T, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.size == 0 {
		return spare, false
	}
	inDemand := time.Since(p.taken) < demandWithin
	p.taken = time.Now()
	p.work.Go(func() {
		if !inDemand {
			time.Sleep(refillDelay)
		}
		p.refill()
	})
	for len(p.ready) > 0 {
		oldest := p.ready[0]
		p.ready = slices.Delete(p.ready, 0, 1)
		if oldest.Alive() {
			return oldest, true
		}
		p.discard(oldest)
	}
	return spare, false
}

// Count returns how many of the spares that wait are picked. picked must not wait.
func (p *Pool[T]) Count(picked func(T) bool) (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, spare := range p.ready {
		if picked(spare) {
			n++
		}
	}
	return n
}

// Renew closes the spares that are ready, and starts size new ones.
func (p *Pool[T]) Renew(size int) {
	p.mu.Lock()
	p.size = size
	p.discardReady()
	p.mu.Unlock()
	p.refill()
}

func (p *Pool[T]) discardReady() {
	for _, spare := range p.ready {
		p.discard(spare)
	}
	p.ready = nil
}

func (p *Pool[T]) refill() {
	for p.claimPlace() {
		spare, err := p.start()
		p.mu.Lock()
		p.starting--
		switch {
		case err != nil:
		case p.closed:
			p.discard(spare)
		default:
			p.ready = append(p.ready, spare)
		}
		p.mu.Unlock()
		if err != nil {
			return
		}
	}
}

// claimPlace reports whether one more spare is wanted, and counts it as starting if so.
func (p *Pool[T]) claimPlace() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.ready)+p.starting >= p.size {
		return false
	}
	p.starting++
	return true
}

func (p *Pool[T]) discard(spare T) {
	p.work.Go(func() { _ = spare.Close() }) // nobody used it, so nobody waits to hear
}

// Close closes the spares that were not taken, and returns when they are gone.
func (p *Pool[T]) Close() {
	p.mu.Lock()
	p.closed = true
	p.discardReady()
	p.mu.Unlock()
	p.work.Wait()
}
