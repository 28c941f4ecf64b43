package jupyter

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

// endOfFile is what a console answers when its user types Ctrl-D.
const endOfFile = "\x04"

// openPrompt is the one prompt that waits for an answer, if any.
type openPrompt struct {
	mu      sync.Mutex
	id      string // of the input_request
	answers chan<- string
}

// prompt asks the client that sent r for a line.
func (k *Kernel) prompt(ctx context.Context, r *request, p cellrunner.Prompt) (string, error) {
	content := newObject(len(p.Text)).text("prompt", p.Text).flag("password", p.Password)
	m := k.opts.Session.New(kernelproto.InputRequest, r.msg.Header, []byte(content.end()))
	answers := k.prompts.open(m.ID)
	defer k.prompts.withdraw(m.ID)
	k.out.flush()

	// Send may wait for the client's stdin socket, and an interrupt must not wait with it.
	failed := make(chan struct{})
	go func() {
		if err := r.from.Send(kernelproto.Stdin, m); err != nil {
			k.log.Warn("cannot ask for input", "reason", err)
			close(failed)
		}
	}()
	select {
	case value := <-answers:
		if value == endOfFile {
			return "", io.EOF
		}
		return value, nil
	case <-failed:
		return "", io.EOF
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (p *openPrompt) open(id string) <-chan string {
	answers := make(chan string, 1)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.id, p.answers = id, answers
	return answers
}

func (p *openPrompt) withdraw(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.id == id {
		p.answers = nil
	}
}

// answer gives an input_reply to the open prompt.
func (p *openPrompt) answer(channel kernelproto.Channel, m *kernelproto.Message) error {
	if channel != kernelproto.Stdin || m.Type != kernelproto.InputReply {
		return errors.New("requests go on shell or control, and only input_reply on stdin")
	}
	var content struct {
		Value string `json:"value"`
	}
	var parent struct {
		Type kernelproto.Type `json:"msg_type"`
		ID   string           `json:"msg_id"`
	}
	if err := errors.Join(decode("content", m.Content, &content), decode("parent header", m.Parent, &parent)); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// jupyter_client names no parent, so only an answer that names another prompt is known to be late.
	if p.answers == nil || parent.Type == kernelproto.InputRequest && parent.ID != p.id {
		return errors.New("its prompt is no longer open")
	}
	p.answers <- content.Value
	p.answers = nil
	return nil
}
