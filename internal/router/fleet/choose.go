package fleet

import (
	"cmp"
	"context"
	"hash/fnv"
	"iter"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
)

// This file chooses workers for what is new, and counts what a user has.

const (
	// maxTries bounds the workers that one request is offered to.
	maxTries = 8
	// A user's count is used again for countLife, while it is more than countMargin below the quota.
	countLife   = 2 * time.Second
	countMargin = 16
)

// candidates returns the ready workers or, if there are none, those that can at least say why.
func (v *view) candidates() []*Worker {
	if len(v.ready) > 0 {
		return v.ready
	}
	return v.up
}

// Spread yields workers for a kernel or a run. It begins with the less busy of two that are picked at random.
func (f *Fleet) Spread() iter.Seq[*Worker] {
	return func(yield func(*Worker) bool) {
		workers := f.view.Load().candidates()
		if len(workers) == 0 {
			return
		}
		first := rand.N(len(workers))
		if other := (first + 1 + rand.N(max(1, len(workers)-1))) % len(workers); workers[other].busy() < workers[first].busy() {
			first = other
		}
		for i := range min(len(workers), maxTries) {
			if !yield(workers[(first+i)%len(workers)]) {
				return
			}
		}
	}
}

// busy counts in steps, so that a load that is a second old does not send a whole burst to one worker.
func (w *Worker) busy() int64 { return int64(w.Status().Load*8) + w.underWay.Load() }

// Ranked yields workers in an order that follows from the key, so that routers that race choose alike.
// Those that are nearly full come last.
func (f *Fleet) Ranked(key string) iter.Seq[*Worker] {
	return func(yield func(*Worker) bool) {
		seed, left := hashOf(key), f.view.Load().candidates()
		score := func(w *Worker) uint64 {
			x := (seed ^ w.hash) * 0x9e3779b97f4a7c15
			x = (x ^ x>>32) * 0xd6e8feb86659fd93
			if w.Status().Load < 0.9 {
				return x>>1 | 1<<63
			}
			return x >> 1
		}
		for range min(len(left), maxTries) {
			best := slices.MaxFunc(left, func(a, b *Worker) int { return cmp.Compare(score(a), score(b)) })
			if !yield(best) {
				return
			}
			left = slices.DeleteFunc(slices.Clone(left), func(w *Worker) bool { return w == best })
		}
	}
}

func hashOf(text string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return hash.Sum64()
}

// ForRun is Spread, but under a quota of runs it keeps a user's runs on one worker, which then counts them all.
func (f *Fleet) ForRun(user string) (workers iter.Seq[*Worker], hasQuota bool) {
	if f.view.Load().quotaRuns > 0 {
		return f.Ranked(user), true
	}
	return f.Spread(), false
}

// Count is what a user has on each worker that answered.
type Count struct {
	total    clusterapi.Usage
	byWorker map[*Worker]clusterapi.Usage
	// Missing names the workers that were not counted.
	Missing []string
}

// Beside returns what is on the other workers.
func (c *Count) Beside(w *Worker) clusterapi.Usage {
	own := c.byWorker[w]
	return clusterapi.Usage{Sandboxes: c.total.Sandboxes - own.Sandboxes, Kernels: c.total.Kernels - own.Kernels}
}

type count struct {
	mu     sync.Mutex
	latest *Count
	at     time.Time
	used   int
}

// Count returns an empty Count if the workers have no quotas. adding is how many sandboxes or kernels may follow.
func (f *Fleet) Count(ctx context.Context, user string, adding int) *Count {
	v := f.view.Load()
	if v.quota == (clusterapi.Usage{}) {
		return &Count{}
	}
	value, _ := f.counts.LoadOrStore(user, &count{})
	c := value.(*count)
	c.mu.Lock()
	c.used += adding
	latest := c.latest
	isFar := func(quota, has int) bool { return quota == 0 || quota-has-c.used > countMargin }
	holds := time.Since(c.at) < countLife && isFar(v.quota.Sandboxes, latest.total.Sandboxes) && isFar(v.quota.Kernels, latest.total.Kernels)
	c.mu.Unlock()
	if holds {
		return latest
	}

	latest = &Count{byWorker: map[*Worker]clusterapi.Usage{}}
	var answered []*Worker
	Each(v.up, func(_ int, w *Worker) {
		var usage clusterapi.Usage
		if w.call(ctx, clusterapi.CallUsage, clusterapi.Request{Key: clusterapi.Key{Owner: user}}, &usage) == nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			latest.byWorker[w], answered = usage, append(answered, w)
			latest.total.Sandboxes += usage.Sandboxes
			latest.total.Kernels += usage.Kernels
		}
	})
	latest.Missing = f.Missing(answered)
	if ctx.Err() == nil { // or a client that leaves would empty its own count
		c.mu.Lock()
		defer c.mu.Unlock()
		c.latest, c.at, c.used = latest, time.Now(), adding
	}
	return latest
}
