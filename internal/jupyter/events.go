package jupyter

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

// The streams' names.
const (
	stdout = "stdout"
	stderr = "stderr"
)

// setOrigin prepares what the runner hands back with each event that r causes, even long after r is done.
// r's metadata must be valid JSON.
func (r *request) setOrigin() {
	m := r.msg
	r.origin = newObject(len(m.Header)+len(m.Metadata)).raw("header", m.Header, "{}").raw("metadata", m.Metadata, "{}").end()
}

// parentOf returns the header of the request that an event belongs to. r is the open request, or nil.
func (k *Kernel) parentOf(r *request, origin []byte) []byte {
	if r != nil && (len(origin) == 0 || bytes.Equal(origin, r.origin)) {
		return r.msg.Header
	}
	var from struct {
		Header jsontext.Value `json:"header"`
	}
	if decode("origin", origin, &from) != nil || from.Header == nil {
		return k.lastParent()
	}
	return from.Header
}

func (k *Kernel) lastParent() []byte {
	if m := k.lastCell.Load(); m != nil {
		return m.Header
	}
	return nil
}

func (k *Kernel) publishLate(e cellrunner.Event) { k.publishEvent(nil, e) }

func (k *Kernel) publishEvent(r *request, e cellrunner.Event) {
	parent := k.parentOf(r, e.Origin)
	message := func(t kernelproto.Type, content object) *kernelproto.Message {
		return k.opts.Session.New(t, parent, []byte(content.end()))
	}
	switch e.Kind {
	case cellrunner.EventStdout:
		k.out.write(stdout, parent, e.Text)
	case cellrunner.EventStderr, cellrunner.EventProgress:
		k.out.write(stderr, parent, e.Text)
	case cellrunner.EventResult:
		k.out.hold(message(kernelproto.ExecuteResult, richContent(e).number("execution_count", int(k.count.Load()))))
	case cellrunner.EventDisplay:
		k.out.send(message(kernelproto.DisplayData, displayContent(e)))
	case cellrunner.EventUpdate:
		k.out.send(message(kernelproto.UpdateDisplayData, displayContent(e)))
	case cellrunner.EventClear:
		k.out.send(message(kernelproto.ClearOutput, newObject(0).flag("wait", e.Wait)))
	case cellrunner.EventError:
		k.publishError(parent, e.Error)
	case cellrunner.EventComm:
		k.publishComm(parent, e.Comm)
	case cellrunner.EventReset:
		k.closeComms(parent)
	}
}

func (k *Kernel) publishError(parent []byte, e *cellrunner.CellError) {
	k.out.hold(k.opts.Session.New(kernelproto.Error, parent, []byte(newObject(0).failure(e).end())))
}

func richContent(e cellrunner.Event) object {
	size := len(e.Metadata) + len(e.DisplayID)
	for mime, value := range e.Data {
		size += len(mime) + len(`"":,`) + len(value)
	}
	return newObject(size).bundle("data", e.Data).raw("metadata", e.Metadata, "{}")
}

func displayContent(e cellrunner.Event) object {
	content := richContent(e).begin("transient")
	if e.DisplayID != "" {
		content = content.text("display_id", e.DisplayID)
	}
	return content.end()
}
