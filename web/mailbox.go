package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

const (
	// maxAwayBacklog bounds what is kept for a client that is not connected.
	maxAwayBacklog = 64 << 20
	// entryOverhead is what a queued message costs beyond its content.
	entryOverhead = 256
	// maxBatchBytes is about how much a socket takes from its mailbox at a time.
	maxBatchBytes = 256 << 10
)

// maxBacklog bounds what waits for a connected client. It holds all the stdout, stderr and rich output
// that one cell may produce, so a client loses nothing merely by being slower than the cell.
func maxBacklog(policy cellrunner.Config) int {
	return maxAwayBacklog + 3*int(min(policy.MaxOutput, 1<<40))
}

var errClientGone = errors.New("the client has gone")

type entry struct {
	number  uint64
	channel kernelproto.Channel
	message *kernelproto.Message
	dropped int // how many messages this one stands for, if it is a notice of their loss
}

func (e entry) size() int { return e.message.Size() + entryOverhead }

// mailbox holds the messages for one session id until its client confirms them (see socket.send). It
// outlives the client's sockets, and each new socket starts from the oldest message unconfirmed.
type mailbox struct {
	id  string
	hub *hub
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
	sealed    bool // nothing more will come
	discarded bool
}

// Send takes a reply or a prompt for this client alone.
func (b *mailbox) Send(channel kernelproto.Channel, m *kernelproto.Message) error {
	if !b.post(channel, m) {
		return errClientGone
	}
	return nil
}

func (b *mailbox) post(channel kernelproto.Channel, messages ...*kernelproto.Message) bool {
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
func (b *mailbox) after(number uint64) int {
	i, _ := slices.BinarySearchFunc(b.entries, number+1, func(e entry, n uint64) int { return cmp.Compare(e.number, n) })
	return i
}

// take appends the next messages for the socket to batch. sealed says that no more will be posted.
func (b *mailbox) take(batch []entry) (_ []entry, sealed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	size := 0
	for _, e := range b.entries[b.after(b.taken):] {
		batch, b.taken = append(batch, e), e.number
		if size += e.size(); size >= maxBatchBytes {
			break
		}
	}
	return batch, b.sealed
}

// confirm frees the messages up to number, which the client has.
func (b *mailbox) confirm(number uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	count := b.after(min(number, b.taken))
	for _, e := range b.entries[:count] {
		b.size -= e.size()
	}
	clear(b.entries[:count])
	if count == len(b.entries) && cap(b.entries) <= 64 {
		b.entries = b.entries[:0]
	} else if b.entries = b.entries[count:]; len(b.entries) == 0 {
		b.entries = nil
	}
}

// attach makes s the mailbox's socket. An older one is ended first: a gateway can leave one open and
// unread, and a dropped one may still hold confirmations.
func (b *mailbox) attach(s *socket) {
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
	b.socket, b.taken = s, 0
	if b.sealed {
		s.endWithin(farewellTime)
	}
}

func (b *mailbox) detach() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.socket = nil
	b.bound()
}

func (b *mailbox) seal() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sealed = true
	if b.socket != nil {
		b.socket.endWithin(farewellTime)
		signal(b.socket.wake)
	}
}

func (b *mailbox) discard() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.discarded, b.entries, b.size = true, nil, 0
}

// bound sheds the oldest messages of a mailbox that is over its limit. Output goes first, since a client
// that misses a reply or an idle waits for ever. It sheds a quarter of the limit at once, so that the
// cost for each message stays constant.
func (b *mailbox) bound() {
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
			b.hub.meters.messagesDropped.Inc()
			return true
		})
	}
}

// shedOutput leaves, for each cell that loses output, one notice in the place of the last that it lost.
func (b *mailbox) shedOutput(target int) {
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
			b.hub.meters.messagesDropped.Inc()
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
	content, _ := json.Marshal(map[string]string{"name": "stderr", "text": "[kern-kernel: " + text + ".]\n"}) // strings always encode
	return session.New(kernelproto.Stream, parent, content)
}
