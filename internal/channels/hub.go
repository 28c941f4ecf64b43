package channels

import (
	"slices"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/kernelproto"
)

const (
	maxAway  = 32        // clients of one kernel whose messages are kept while they are away
	awayTime = time.Hour // how long they are kept
	// closeTime is how long the clients of a stopped kernel have to take their last messages.
	closeTime = 10 * time.Second
	// farewellTime is the same when the server stops, which a supervisor waits for.
	farewellTime = 5 * time.Second
)

// Hub hands a kernel's iopub messages to its clients' mailboxes.
type Hub struct {
	session    *kernelproto.Session
	group      *Group
	maxBacklog int

	mu        sync.Mutex
	mailboxes []*Mailbox
	closed    bool
}

// Publish never waits for a client.
func (h *Hub) Publish(batch []*kernelproto.Message) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, mailbox := range h.mailboxes {
		mailbox.post(kernelproto.IOPub, batch...)
	}
}

// Join returns the mailbox of a session id, and keeps it until [Mailbox.Leave]. An empty id gets one of its own.
func (h *Hub) Join(id string) (mailbox *Mailbox, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.mailboxes, func(mailbox *Mailbox) bool { return id != "" && mailbox.id == id })
	switch {
	case h.closed:
		return nil, ErrClosed
	case h.joined() >= MaxConnections:
		return nil, ErrTooManyConnections
	case i >= 0:
		mailbox = h.mailboxes[i]
	default:
		mailbox = &Mailbox{id: id, hub: h}
		h.mailboxes = append(h.mailboxes, mailbox)
	}
	mailbox.joined++
	return mailbox, nil
}

// Leave undoes one [Hub.Join]. The messages for a client that gave an id are kept for a while.
func (b *Mailbox) Leave() { b.hub.leave(b) }

func (h *Hub) leave(mailbox *Mailbox) {
	h.mu.Lock()
	defer h.mu.Unlock()
	mailbox.joined--
	mailbox.left = time.Now()
	away := slices.DeleteFunc(slices.Clone(h.mailboxes), func(mailbox *Mailbox) bool { return mailbox.joined > 0 || mailbox.id == "" })
	var longestAway *Mailbox
	if len(away) > maxAway {
		longestAway = slices.MinFunc(away, func(a, b *Mailbox) int { return a.left.Compare(b.left) })
	}
	h.discard(func(mailbox *Mailbox) bool { return mailbox.id == "" || mailbox == longestAway })
}

// ForgetAbsent discards the mailboxes of the clients that have been away for too long.
func (h *Hub) ForgetAbsent(now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.discard(func(mailbox *Mailbox) bool { return now.Sub(mailbox.left) > awayTime })
}

// discard drops the mailboxes that match, among those with no client. The caller holds h.mu.
func (h *Hub) discard(match func(*Mailbox) bool) {
	h.mailboxes = slices.DeleteFunc(h.mailboxes, func(mailbox *Mailbox) bool {
		if mailbox.joined > 0 || !match(mailbox) {
			return false
		}
		mailbox.discard()
		return true
	})
}

func (h *Hub) joined() (count int) {
	for _, mailbox := range h.mailboxes {
		count += mailbox.joined
	}
	return count
}

// Connections returns how many clients have joined and not left.
func (h *Hub) Connections() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.joined()
}

// Backlog returns the bytes that wait for clients. A message counts once for each.
func (h *Hub) Backlog() (size int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, mailbox := range h.mailboxes {
		mailbox.mu.Lock()
		size += mailbox.size
		mailbox.mu.Unlock()
	}
	return size
}

// Close tells the clients that the kernel is dead, and has their sockets close once they know.
func (h *Hub) Close() {
	h.Publish([]*kernelproto.Message{h.session.New(kernelproto.Status, nil, []byte(`{"execution_state":"dead"}`))})
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	for _, mailbox := range h.mailboxes {
		mailbox.close()
	}
}
