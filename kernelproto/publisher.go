package kernelproto

import (
	"slices"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/jsonio"
)

// maxEarlyBytes bounds what is kept for subscribers that are about to join.
const maxEarlyBytes = 1 << 20

const shedNotice = `{"name":"stderr","text":"\n[kern-kernel] Some output is missing here: this client stopped reading it.\n"}`

// publisher is the state of the iopub socket.
//
// A client's sockets redial one by one, up to 200 ms apart, and this kernel may have run a cell by the
// time that its iopub socket arrives. So the first messages are kept and replayed to each subscriber
// that joins just after the start, and to the first whenever it comes.
type publisher struct {
	started time.Time

	mu          sync.Mutex // held through a Publish, which keeps messages in one order for all
	subscribers []*peer
	early       []*Message
	earlyBytes  int
	keeping     bool
	joined      bool
}

// Publish sends batch to every subscriber, with one write to each.
//
// It waits for a subscriber that is far behind for as long as that goes on reading. One that has stopped
// is told so, and gets only status messages until it has caught up.
func (s *Server) Publish(batch []*Message) {
	all := s.encodePublic(batch)
	pub := &s.iopub
	pub.mu.Lock()
	defer pub.mu.Unlock()
	pub.keep(batch, s.waits.join)
	for _, p := range pub.subscribers {
		// A peer that has gone is removed by its reader.
		if p.waitForRoom(s.waits.stall) {
			p.toldOfLoss = false
			_ = p.send(all)
		} else {
			_ = p.send(s.encodePublic(s.shed(p, batch)))
		}
	}
}

// shed returns what a stalled subscriber gets of batch.
func (s *Server) shed(p *peer, batch []*Message) []*Message {
	var kept []*Message
	for _, m := range batch {
		if m.Type == Status {
			kept = append(kept, m)
		} else if !p.toldOfLoss {
			p.toldOfLoss = true
			s.log.Warn("a client has stopped reading iopub; it misses output until it catches up")
			kept = append(kept, s.session.New(Stream, m.Parent, []byte(shedNotice)))
		}
	}
	return kept
}

// encodePublic gives each message its type as its topic.
func (s *Server) encodePublic(batch []*Message) packet {
	out := newPacket(batch...)
	for _, m := range batch {
		out.addCopy(flagMore, []byte(m.Type))
		s.signer.encode(&out, nil, m)
	}
	return out
}

func (pub *publisher) keep(batch []*Message, window time.Duration) {
	if !pub.keeping {
		return
	}
	for _, m := range batch {
		pub.earlyBytes += m.Size()
	}
	pub.early = append(pub.early, batch...)
	if pub.earlyBytes > maxEarlyBytes || pub.joined && time.Since(pub.started) > window {
		pub.early, pub.keeping = nil, false
	}
}

// subscribe handles a message from an iopub peer. A subscriber to any topic is sent everything, since a
// ZeroMQ SUB socket filters for itself; for the same reason, a cancellation needs no answer.
func (s *Server) subscribe(p *peer, frames [][]byte) {
	if len(frames) != 1 || len(frames[0]) == 0 || frames[0][0] != 1 {
		return
	}
	topic := frames[0][1:]
	content := append(jsonio.AppendString([]byte(`{"subscription":`), string(topic)), '}')
	var welcome packet
	s.signer.encode(&welcome, [][]byte{topic}, s.session.New(IOPubWelcome, nil, content))

	pub := &s.iopub
	pub.mu.Lock()
	defer pub.mu.Unlock()
	_ = p.send(welcome) // the next read reports a closed connection
	if slices.Contains(pub.subscribers, p) {
		return
	}
	pub.keep(nil, s.waits.join)
	_ = p.send(s.encodePublic(pub.early))
	pub.subscribers, pub.joined = append(pub.subscribers, p), true
}

func (pub *publisher) remove(p *peer) {
	pub.mu.Lock()
	defer pub.mu.Unlock()
	pub.subscribers = slices.DeleteFunc(pub.subscribers, func(other *peer) bool { return other == p })
}
