package channels

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

func newTestHub(maxBacklog int) *Hub {
	return new(Group).NewHub(kernelproto.NewSession(), maxBacklog)
}

// A client reads, confirms and drops at random. It gets each message once and in order, or a notice
// that counts it; it gets every reply; and the mailbox stays within its bound.
func TestMailboxAccountsForEveryMessage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const limit = 200_000
		h := newTestHub(limit)
		mailbox, _ := h.Join("a")
		var onTheWire []entry
		var outputs, replies, gotOutputs, gotReplies int
		var newest uint64
		read := func(count int) {
			for _, e := range onTheWire[:count] {
				if e.number <= newest {
					t.Fatalf("message %d came after %d", e.number, newest)
				}
				newest = e.number
				mailbox.confirm(e.number)
				if e.channel == kernelproto.Shell {
					gotReplies++
				} else {
					gotOutputs += max(1, e.dropped)
				}
			}
			onTheWire = onTheWire[count:]
		}
		drop := func(*rapid.T) { onTheWire, mailbox.taken = nil, 0 }
		t.Repeat(map[string]func(*rapid.T){
			"print": func(t *rapid.T) {
				outputs++
				parent := fmt.Appendf(nil, `{"msg_id":"%d"}`, replies)
				h.Publish([]*kernelproto.Message{h.session.New(kernelproto.Stream, parent, make([]byte, rapid.IntRange(1, 9).Draw(t, "size")*10_000))})
			},
			"reply": func(*rapid.T) {
				replies++
				_ = mailbox.Send(kernelproto.Shell, h.session.New(kernelproto.ExecuteRequest.Reply(), nil, nil))
			},
			"send and read some": func(t *rapid.T) {
				onTheWire, _ = mailbox.take(onTheWire)
				read(rapid.IntRange(0, len(onTheWire)).Draw(t, "count"))
				drop(t)
			},
			"confirm what was never sent": func(*rapid.T) { mailbox.confirm(1 << 62) },
			"": func(t *rapid.T) {
				size := 0
				for _, e := range mailbox.entries {
					size += e.size()
				}
				if size != mailbox.size || size > limit {
					t.Fatalf("the mailbox holds %d bytes, and counts %d", size, mailbox.size)
				}
			},
		})
		for len(mailbox.entries) > 0 {
			onTheWire, _ = mailbox.take(nil)
			read(len(onTheWire))
		}
		if gotOutputs != outputs || gotReplies != replies || mailbox.size != 0 {
			t.Fatalf("%d of %d outputs, %d of %d replies, %d bytes left", gotOutputs, outputs, gotReplies, replies, mailbox.size)
		}
	})
}

func TestAFloodOfStatusKeepsTheReply(t *testing.T) {
	h := newTestHub(100_000)
	mailbox, _ := h.Join("a")
	reply := h.session.New(kernelproto.ExecuteRequest.Reply(), nil, nil)
	_ = mailbox.Send(kernelproto.Shell, reply)
	for range 10_000 {
		h.Publish([]*kernelproto.Message{h.session.New(kernelproto.Status, nil, nil)})
	}
	if mailbox.size > 100_000 || mailbox.entries[0].message != reply {
		t.Errorf("%d bytes, starting with a %s", mailbox.size, mailbox.entries[0].message.Type)
	}
}

func TestAbsentClientsAreBounded(t *testing.T) {
	h := newTestHub(1 << 20)
	present, _ := h.Join("present")
	var boxes []*Mailbox
	for i := range maxAway + 2 {
		mailbox, _ := h.Join(strings.Repeat("x", i)) // the first has no id
		mailbox.Leave()
		boxes = append(boxes, mailbox)
	}
	gone := func(mailbox *Mailbox) bool {
		return errors.Is(mailbox.Send(kernelproto.Stdin, h.session.New(kernelproto.InputRequest, nil, nil)), errClientGone)
	}
	if !gone(boxes[0]) || !gone(boxes[1]) || slices.ContainsFunc(boxes[2:], gone) {
		t.Error("the nameless client and the one longest away should be forgotten, and no other")
	}
	h.ForgetAbsent(time.Now().Add(awayTime + time.Second))
	if len(h.mailboxes) != 1 || gone(present) {
		t.Errorf("%d mailboxes are left; want that of the connected client", len(h.mailboxes))
	}

	for range MaxConnections - 1 {
		if _, err := h.Join(""); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := h.Join(""); !errors.Is(err, ErrTooManyConnections) {
		t.Errorf("one connection too many: %v", err)
	}
}

func TestOversizedMessagesKeepWhatAGatewayWaitsFor(t *testing.T) {
	testenv.Slow(t)
	session := kernelproto.NewSession()
	content := []byte(`{"status":"ok","execution_count":7,"transient":{"display_id":"d"},"x":"` + strings.Repeat("x", 10<<20) + `"}`)
	for kind, want := range map[kernelproto.Type]string{
		"execute_reply":       `execute_reply {"execution_count":7,"payload":[],"status":"ok"`,
		"inspect_reply":       `"status":"error"`,
		"execute_input":       `execute_input {"code":"","execution_count":7}`,
		"update_display_data": `"transient":{"display_id":"d"}`,
		"execute_result":      `stream {"name":"stderr"`,
		"comm_msg":            `stream {"name":"stderr"`,
	} {
		m := fitForTornado(session, session.New(kind, []byte(`{"msg_id":"p"}`), content))
		if got := fmt.Sprintf("%s %.1000s", m.Type, m.Content); !strings.Contains(got, want) || m.Size() > 2000 ||
			!json.Valid(m.Content) || string(m.Parent) != `{"msg_id":"p"}` {
			t.Errorf("a large %s became %s", kind, got)
		}
	}
}
