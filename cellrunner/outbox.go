package cellrunner

import "sync"

// outbox hands events to callbacks, in order, away from the goroutine that reads the box.
// Whoever finds it idle delivers, so a quick cell's events need no goroutine of their own.
type outbox struct {
	limit int64 // queued bytes past which reading the box pauses

	mu         sync.Mutex
	progress   sync.Cond
	queue      []delivery
	bytes      int64
	pushed     uint64
	delivered  uint64
	delivering bool
}

type delivery struct {
	to    func(Event)
	event Event
}

// newOutbox has room for all three of a cell's output budgets, so only traffic that has no budget,
// such as comms, can make the box wait for a slow callback.
func newOutbox(maxOutput int64) *outbox {
	o := &outbox{limit: 3*maxOutput + 8<<20}
	o.progress.L = &o.mu
	return o
}

// push queues an event. It is delivered after the next kick or flush.
func (o *outbox) push(to func(Event), event Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue = append(o.queue, delivery{to, event})
	o.bytes += event.size()
	o.pushed++
}

// kick starts delivery in the background, and waits only if the queue is over its limit.
func (o *outbox) kick() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.start()
	for o.bytes > o.limit {
		o.progress.Wait()
	}
}

// wake starts delivery in the background, and never waits.
func (o *outbox) wake() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.start()
}

// flush returns once all that was queued before it has been delivered.
func (o *outbox) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for target := o.pushed; o.delivered < target; {
		if o.delivering {
			o.progress.Wait()
			continue
		}
		o.deliverHere()
	}
	o.start()
}

// deliverHere leaves the outbox usable even if a callback panics and the caller recovers.
func (o *outbox) deliverHere() {
	o.delivering = true
	defer func() { o.delivering = false }()
	o.deliverBatch()
}

func (o *outbox) start() {
	if o.delivering || len(o.queue) == 0 {
		return
	}
	o.delivering = true
	go func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		for len(o.queue) > 0 {
			o.deliverBatch()
		}
		o.delivering = false
	}()
}

// deliverBatch is called with the lock, and lets go of it while the callbacks run.
func (o *outbox) deliverBatch() {
	batch := o.queue
	o.queue = nil
	var bytes int64
	o.mu.Unlock()
	defer func() {
		o.mu.Lock()
		o.bytes -= bytes
		o.delivered += uint64(len(batch))
		o.progress.Broadcast()
	}()
	for i := range batch {
		bytes += batch[i].event.size()
		batch[i].to(batch[i].event)
		batch[i] = delivery{}
	}
}
