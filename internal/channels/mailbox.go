package channels

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/jsonio"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

const (
	// maxAwayBacklog bounds what is kept for a client that is not connected.
	maxAwayBacklog = 64 << 20
	// resumeBacklog bounds the confirmed messages that are kept for a client that resumes.
	resumeBacklog = 4 << 20
	// messageOverhead is what a queued message costs beyond its content.
	messageOverhead = 256
	// maxBatchBytes is about how much a socket takes from its mailbox at a time.
	maxBatchBytes = 256 << 10
)

var errClientGone = errors.New("the client has gone")

type entry struct {
	number  uint64
	channel kernelproto.Channel
	message *kernelproto.Message
	dropped int // how many messages this one stands for, if it is a notice of their loss
}

func (e entry) size() int { return e.message.Size() + messageOverhead }

// Mailbox holds the messages for one session id until its client confirms them (see socket.send). It
// outlives the client's sockets, and each new socket starts from the oldest message unconfirmed.
type Mailbox struct {
	id  string
	hub *Hub
	// Under the hub's lock:
	joined int
	left   time.Time

	handover sync.Mutex // held while one socket replaces another

	mu        sync.Mutex
	entries   []entry // by rising number
	size      int
	last      uint64 // the newest entry's number
	taken     uint64 // the newest that the socket has taken
	socket    *socket
	keep      int  // the size below which confirmed messages stay
	closed    bool // nothing more will come
	discarded bool
}

// Send takes a reply or a prompt for this client alone.
func (b *Mailbox) Send(channel kernelproto.Channel, m *kernelproto.Message) error {
	if !b.post(channel, m) {
		return errClientGone
	}
	return nil
}

func (b *Mailbox) post(channel kernelproto.Channel, messages ...*kernelproto.Message) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.discarded {
		return false
	}
	for _, m := range messages {
		b.last++
		e := entry{number: b.last, channel: channel, message: m}
		b.entries = append(b.entries, e)
		b.size += e.size()
	}
	b.bound()
	if b.socket != nil {
		signal(b.socket.wake)
	}
	return true
}

// after returns the index of the first entry whose number is above number.
func (b *Mailbox) after(number uint64) int {
	i, _ := slices.BinarySearchFunc(b.entries, number+1, func(e entry, n uint64) int { return cmp.Compare(e.number, n) })
	return i
}

// take appends the next messages for the socket to batch. closed says that no more will be posted.
func (b *Mailbox) take(batch []entry) (_ []entry, closed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	size := 0
	for _, e := range b.entries[b.after(b.taken):] {
		batch, b.taken = append(batch, e), e.number
		size += e.size()
		if size >= maxBatchBytes {
			break
		}
	}
	return batch, b.closed
}

// confirm frees the messages up to number, which the client has.
func (b *Mailbox) confirm(number uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	count, confirmed := 0, b.after(min(number, b.taken))
	if b.keep > 0 {
		confirmed-- // the message that the client would name stays, however large it is
	}
	for ; count < confirmed && b.size > b.keep; count++ {
		b.size -= b.entries[count].size()
	}
	clear(b.entries[:count])
	switch {
	case count < len(b.entries):
		b.entries = b.entries[count:]
	case cap(b.entries) <= 64: // worth using again
		b.entries = b.entries[:0]
	default:
		b.entries = nil
	}
}

// attach makes s the mailbox's socket. An older one is ended first: a gateway can leave one open and
// unread, and a dropped one may still hold confirmations.
func (b *Mailbox) attach(s *socket, from *string) {
	b.handover.Lock()
	defer b.handover.Unlock()
	b.mu.Lock()
	older := b.socket
	b.mu.Unlock()
	if older != nil {
		older.endWithin(handoverTime)
		signal(older.replaced)
		<-older.ended
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.socket, b.taken, b.keep = s, 0, 0
	if from != nil {
		b.keep = resumeBacklog
		if i := slices.IndexFunc(b.entries, func(e entry) bool { return e.message.ID == *from }); i >= 0 {
			b.taken = b.entries[i].number - 1
		}
	}
	if b.closed {
		s.endWithin(closeTime)
	}
}

func (b *Mailbox) detach() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.socket = nil
	b.bound()
}

func (b *Mailbox) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	if b.socket != nil {
		b.socket.endWithin(closeTime)
		signal(b.socket.wake)
	}
}

func (b *Mailbox) discard() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.discarded, b.entries, b.size = true, nil, 0
}

// bound sheds the oldest messages of a mailbox that is over its limit. Output goes first, since a client
// that misses a reply or an idle waits for ever. It sheds a quarter of the limit at once, so that the
// cost for each message stays constant.
func (b *Mailbox) bound() {
	limit := min(maxAwayBacklog, b.hub.maxBacklog)
	if b.socket != nil {
		limit = b.hub.maxBacklog
	}
	if b.size <= limit {
		return
	}
	target := limit / 4 * 3
	b.shedOutput(target)
	for _, iopubOnly := range []bool{true, false} {
		b.entries = slices.DeleteFunc(b.entries, func(e entry) bool {
			if b.size <= target+limit/8 || (iopubOnly && e.channel != kernelproto.IOPub) {
				return false
			}
			b.size -= e.size()
			b.hub.group.Dropped.Add(1)
			return true
		})
	}
}

// shedOutput leaves, for each cell that loses output, one notice in the place of the last that it lost.
func (b *Mailbox) shedOutput(target int) {
	type loss struct{ count, last int }
	losses := map[string]loss{}
	for i, e := range b.entries {
		if b.size <= target {
			break
		}
		if !isOutput(e.message.Type) {
			continue
		}
		if e.dropped == 0 {
			b.hub.group.Dropped.Add(1)
		}
		parent := string(e.message.Parent)
		losses[parent] = loss{losses[parent].count + max(1, e.dropped), i}
		b.size -= e.size()
		b.entries[i].message = nil
	}
	for parent, loss := range losses {
		e := &b.entries[loss.last]
		e.dropped = loss.count
		e.message = notice(b.hub.session, []byte(parent),
			fmt.Sprintf("%d output messages were dropped here, as this client was away or too slow to take them", loss.count))
		b.size += e.size()
	}
	b.entries = slices.DeleteFunc(b.entries, func(e entry) bool { return e.message == nil })
}

func isOutput(t kernelproto.Type) bool {
	switch t {
	case kernelproto.Stream, kernelproto.DisplayData, kernelproto.UpdateDisplayData, kernelproto.ExecuteResult, kernelproto.CommMsg:
		return true
	}
	return false
}

// notice is a line from the server in a cell's stderr.
func notice(session *kernelproto.Session, parent []byte, text string) *kernelproto.Message {
	content, _ := jsonio.Marshal(map[string]string{"name": "stderr", "text": "[kern-kernel: " + text + ".]\n"}) // strings always encode
	return session.New(kernelproto.Stream, parent, content)
}
