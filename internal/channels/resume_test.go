package channels

import (
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/kernelproto"
)

func TestAClientResumesFromAMessageThatItHadConfirmed(t *testing.T) {
	h := newTestHub(MaxBacklog(0))
	mailbox, _ := h.Join("a")
	var sent []*kernelproto.Message
	deliver := func(count int) {
		for range count {
			sent = append(sent, h.session.New(kernelproto.Stream, nil, []byte(`"`+strings.Repeat("x", resumeBacklog/10)+`"`)))
			h.Publish(sent[len(sent)-1:])
			batch, _ := mailbox.take(nil)
			mailbox.confirm(batch[0].number)
		}
	}
	first := func(from *string) *kernelproto.Message {
		mailbox.attach(&socket{}, from)
		batch, _ := mailbox.take(nil)
		mailbox.detach()
		mailbox.taken = mailbox.last
		return batch[0].message
	}
	mailbox.attach(&socket{}, new(""))
	mailbox.detach()
	deliver(5)
	if first(&sent[2].ID) != sent[2] || first(new("")) != sent[0] {
		t.Error("the socket did not start with the message that was named")
	}
	deliver(20)
	if h.Backlog() > resumeBacklog || first(&sent[2].ID) != sent[len(sent)-9] {
		t.Errorf("%d bytes are kept, or the socket did not start with the oldest", h.Backlog())
	}
}
