package cellrunner

import (
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
)

// EventKind says what an Event holds.
type EventKind string

// The kinds of event, each with the fields that it sets.
const (
	// EventStdout and EventStderr carry Text.
	EventStdout EventKind = "stdout"
	EventStderr EventKind = "stderr"
	// EventResult is the cell's value, in Data and Metadata.
	EventResult EventKind = "result"
	// EventDisplay is rich output, in Data and Metadata, perhaps with a DisplayID.
	EventDisplay EventKind = "display"
	// EventUpdate replaces the Data and Metadata of the displays that have DisplayID.
	EventUpdate EventKind = "update"
	// EventClear removes the output so far: with Wait, only once there is new output.
	EventClear EventKind = "clear"
	// EventError carries Error: an exception, or a fault or crash under its Jupyter name.
	EventError EventKind = "error"
	// EventComm carries Comm, a message for a widget's front end.
	EventComm EventKind = "comm"
	// EventProgress carries, in Text, the output of Config.Setup while the cell waits for it.
	EventProgress EventKind = "progress"
	// EventReset says that the interpreter's variables and comms are gone.
	EventReset EventKind = "reset"
)

// Event is one piece of a cell's output. Its content comes from the box, and is not to be trusted.
type Event struct {
	Kind EventKind
	// Origin is that of the cell or comm message that the event belongs to.
	Origin []byte
	// Text is valid UTF-8.
	Text string
	Data Bundle
	// Metadata is a JSON object wherever Data is set.
	Metadata  json.RawMessage
	DisplayID string
	Wait      bool
	Error     *CellError
	Comm      *Comm

	frameSize int // Data and Comm point into their frame, so all of it is held, whatever was left out
}

func eventOf(o interp.Output) Event {
	event := Event{
		Kind: EventKind(o.Kind), Text: o.Text, Data: o.Data, Metadata: o.Metadata, DisplayID: o.DisplayID,
		Wait: o.Wait, Error: (*CellError)(o.Error), frameSize: o.Held,
	}
	if c := o.Comm; c != nil {
		event.Comm = &Comm{
			Kind: CommKind(c.Kind), ID: c.ID, TargetName: c.TargetName, TargetModule: c.TargetModule,
			Data: c.Data, Metadata: c.Metadata, Buffers: c.Buffers,
		}
	}
	return event
}

// size estimates the memory that the event holds.
func (e *Event) size() int64 {
	const overhead = 256
	size := overhead + len(e.Text) + e.frameSize + overhead/4*len(e.Data)
	if e.Error != nil {
		size += len(e.Error.Name) + len(e.Error.Value)
		for _, line := range e.Error.Traceback {
			size += interp.LineOverhead + len(line)
		}
	}
	if e.Comm != nil {
		size += overhead / 8 * len(e.Comm.Buffers)
	}
	return int64(size)
}

// Bundle holds one value in several forms, by MIME type. Each form is valid JSON: a string, which is
// base64 for a binary type, or any value under application/* and *+json.
type Bundle map[string]json.RawMessage

// Text returns a form as text: a string's content, or else the JSON itself. It is empty if the bundle
// lacks that form.
func (b Bundle) Text(mime string) string { return interp.FormText(b[mime]) }

// Bytes returns a binary form, such as "image/png", decoded.
func (b Bundle) Bytes(mime string) ([]byte, error) {
	if _, ok := b[mime]; !ok {
		return nil, fmt.Errorf("the bundle has no %s", mime)
	}
	return base64.StdEncoding.DecodeString(b.Text(mime))
}

// CommKind is a step in the life of a comm.
type CommKind string

// The steps.
const (
	CommOpen  CommKind = "open"
	CommMsg   CommKind = "msg"
	CommClose CommKind = "close"
)

// Comm is a message between a widget and its front end.
type Comm struct {
	Kind CommKind
	ID   string
	// TargetName and TargetModule are set with CommOpen.
	TargetName, TargetModule string
	// Data is any JSON value, and Metadata a JSON object.
	Data, Metadata json.RawMessage
	Buffers        [][]byte
}
