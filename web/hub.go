package web

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/kernelproto"
)

const (
	maxConnections = 128       // WebSockets on one kernel
	maxAway        = 32        // clients of one kernel whose messages are kept while they are away
	awayTime       = time.Hour // how long they are kept
	// farewellTime is how long the clients of a stopped kernel have to take their last messages.
	farewellTime = 10 * time.Second
)

// hub hands a kernel's iopub messages to its clients' mailboxes. Its lock is taken before a mailbox's.
type hub struct {
	session    *kernelproto.Session
	meters     *meters
	maxBacklog int

	mu        sync.Mutex
	mailboxes []*mailbox
	closed    bool
}

// publish never waits for a client.
func (h *hub) publish(batch []*kernelproto.Message) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, box := range h.mailboxes {
		box.post(kernelproto.IOPub, batch...)
	}
}

// join returns the mailbox of a session id, and keeps it until leave. An empty id gets one of its own.
func (h *hub) join(id string) (box *mailbox, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.mailboxes, func(box *mailbox) bool { return id != "" && box.id == id })
	switch {
	case h.closed:
		return nil, refuse(http.StatusNotFound, "no_kernel", "The kernel has been stopped.")
	case h.joined() >= maxConnections:
		return nil, refuse(http.StatusTooManyRequests, "max_connections", "The kernel has %d connections. Close one first.", maxConnections)
	case i >= 0:
		box = h.mailboxes[i]
	default:
		box = &mailbox{id: id, hub: h}
		h.mailboxes = append(h.mailboxes, box)
	}
	box.joined++
	return box, nil
}

func (h *hub) leave(box *mailbox) {
	h.mu.Lock()
	defer h.mu.Unlock()
	box.joined--
	box.left = time.Now()
	away := slices.DeleteFunc(slices.Clone(h.mailboxes), func(box *mailbox) bool { return box.joined > 0 || box.id == "" })
	var longestAway *mailbox
	if len(away) > maxAway {
		longestAway = slices.MinFunc(away, func(a, b *mailbox) int { return a.left.Compare(b.left) })
	}
	h.discard(func(box *mailbox) bool { return box.id == "" || box == longestAway })
}

// forget discards the mailboxes of the clients that left before a time.
func (h *hub) forget(before time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.discard(func(box *mailbox) bool { return box.left.Before(before) })
}

// discard drops the mailboxes that match, among those with no client.
func (h *hub) discard(match func(*mailbox) bool) {
	h.mailboxes = slices.DeleteFunc(h.mailboxes, func(box *mailbox) bool {
		if box.joined > 0 || !match(box) {
			return false
		}
		box.discard()
		return true
	})
}

func (h *hub) joined() (count int) {
	for _, box := range h.mailboxes {
		count += box.joined
	}
	return count
}

func (h *hub) connections() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.joined()
}

// backlog returns the bytes that wait for clients. A message counts once for each.
func (h *hub) backlog() (size int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, box := range h.mailboxes {
		box.mu.Lock()
		size += box.size
		box.mu.Unlock()
	}
	return size
}

// close tells the clients that the kernel is dead, and has their sockets close once they know.
func (h *hub) close() {
	h.publish([]*kernelproto.Message{h.session.New(kernelproto.Status, nil, []byte(`{"execution_state":"dead"}`))})
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	for _, box := range h.mailboxes {
		box.seal()
	}
}
