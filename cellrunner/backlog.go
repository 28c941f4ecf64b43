package cellrunner

import "sync"

// backlog keeps late output for the next cell, where there is no KernelOptions.OnLate.
type backlog struct {
	limit int64

	mu      sync.Mutex
	events  []Event
	bytes   int64
	dropped bool
}

func (b *backlog) add(event Event) {
	if event.Kind != EventStdout && event.Kind != EventStderr && event.Kind != EventDisplay {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bytes += event.size()
	if b.bytes > b.limit {
		b.dropped = true
		return
	}
	b.events = append(b.events, event)
}

func (b *backlog) moveTo(c *call) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, event := range b.events {
		c.emit(event)
	}
	if b.dropped {
		c.update(func(r *Result) { r.Truncated = true })
	}
	b.events, b.bytes, b.dropped = nil, 0, false
}
