package kernelproto

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"

	"github.com/kern-kernel/kern-kernel/internal/wiretest"
)

// flood publishes count numbered messages that hold size bytes each, and then an idle.
func (e *echoServer) flood(count, size int) {
	buffers := [][]byte{make([]byte, size)}
	for i := range count {
		m := e.session.New(CommMsg, nil, fmt.Appendf(nil, `{"n":%d}`, i))
		m.Buffers = buffers
		e.Publish([]*Message{m})
	}
	e.Publish([]*Message{e.session.New(Status, nil, []byte(`{"execution_state":"idle"}`))})
}

// readFlood returns how many of a flood's messages came in order, and the message that followed them.
func readFlood(s *wiretest.Socket) (int, *wiretest.Message) {
	for n := 0; ; n++ {
		if m := s.Receive(); m.Content["n"] != float64(n) {
			return n, m
		}
	}
}

func TestEachSubscriptionIsWelcomedUnderItsTopic(t *testing.T) {
	e := serveEcho(t, ipcConnection(t))
	s := wiretest.Dial(t, e.address(IOPub), zmq4.Sub, "")
	s.SendFrames([]byte("\x00never subscribed"))
	for _, topic := range []string{"status", "stream"} {
		s.SendFrames([]byte("\x01" + topic))
		if m := s.Receive(); m.Type() != "iopub_welcome" || string(m.Route[0]) != topic || m.Content["subscription"] != topic {
			t.Fatalf("got %+v", m)
		}
	}
	e.flood(1, 0)
	if n, last := readFlood(s); n != 1 || string(last.Route[0]) != "status" {
		t.Fatalf("got %d, then %+v", n, last)
	}
}

func TestAReaderThatLagsLosesNothing(t *testing.T) {
	for name, c := range map[string]struct{ count, size int }{
		"many small":             {5000, 10},
		"more than the backlog":  {100, 1 << 20},
		"each above the backlog": {2, backlogBytes + 2*reserveBytes},
	} {
		t.Run(name, func(t *testing.T) {
			e := serveEcho(t, tcpConnection(t))
			s := wiretest.Subscribe(t, e.address(IOPub))
			go e.flood(c.count, c.size)
			if n, last := readFlood(s); n != c.count || last.Type() != "status" {
				t.Fatalf("got %d, then %s", n, last.Type())
			}
		})
	}
}

func TestAStalledSubscriberIsToldAndKeepsItsStatus(t *testing.T) {
	const count = 100
	e := serveEcho(t, ipcConnection(t), func(w *waits) { w.stall = time.Second })
	stalled, healthy := wiretest.Subscribe(t, e.address(IOPub)), wiretest.Subscribe(t, e.address(IOPub))
	go e.flood(count, 1<<20)
	if n, last := readFlood(healthy); n != count || last.Type() != "status" {
		t.Fatalf("the healthy subscriber got %d, then %s", n, last.Type())
	}
	e.log.Await(t, "stopped reading iopub")

	n, notice := readFlood(stalled)
	if text, _ := notice.Content["text"].(string); n > 2+backlogBytes>>20 || !strings.Contains(text, "output is missing") {
		t.Fatalf("the stalled subscriber got %d, then %+v", n, notice.Content)
	}
	if m := stalled.Receive(); m.Content["execution_state"] != "idle" {
		t.Fatalf("got %+v", m.Content)
	}
	e.flood(3, 0)
	if n, _ := readFlood(stalled); n != 3 {
		t.Fatalf("after catching up, it got %d of 3", n)
	}
}

func TestTheFirstMessagesWaitForClientsThatAreStillConnecting(t *testing.T) {
	for name, c := range map[string]struct {
		window      time.Duration
		secondHears int
	}{"just after the start": {time.Hour, 3}, "later": {0, 0}} {
		t.Run(name, func(t *testing.T) {
			e := serveEcho(t, ipcConnection(t), func(w *waits) { w.join = c.window })
			e.flood(3, 0)
			first, second := wiretest.Subscribe(t, e.address(IOPub)), wiretest.Subscribe(t, e.address(IOPub))
			e.flood(0, 0)
			if n, _ := readFlood(first); n != 3 {
				t.Errorf("the first subscriber got %d", n)
			}
			if n, _ := readFlood(second); n != c.secondHears {
				t.Errorf("the second subscriber got %d", n)
			}
		})
	}
}
