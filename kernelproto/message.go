// Package kernelproto is the kernel's side of Jupyter's wire: messages, connection files, signed ZeroMQ
// sockets and the two WebSocket framings. It gives no meaning to a message's content, so a type that it
// has never heard of passes through as data.
package kernelproto

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/kern-kernel/kern-kernel/internal/jsonio"
)

// Version is the version of the Jupyter messaging protocol that this package speaks.
const Version = "5.5"

// Channel names one of a kernel's message channels.
type Channel string

// The channels. The heartbeat is not among them, as it carries no messages.
const (
	Shell   Channel = "shell"
	Control Channel = "control"
	Stdin   Channel = "stdin"
	IOPub   Channel = "iopub"
)

// Type is a message's msg_type.
type Type string

// Requests. [Type.Reply] names the reply to each.
const (
	KernelInfoRequest Type = "kernel_info_request"
	ExecuteRequest    Type = "execute_request"
	CompleteRequest   Type = "complete_request"
	InspectRequest    Type = "inspect_request"
	IsCompleteRequest Type = "is_complete_request"
	HistoryRequest    Type = "history_request"
	CommInfoRequest   Type = "comm_info_request"
	InterruptRequest  Type = "interrupt_request"
	ShutdownRequest   Type = "shutdown_request"
	DebugRequest      Type = "debug_request"
	UsageRequest      Type = "usage_request"
)

// The kernel asks for a line of input on [Stdin], and a client answers there.
const (
	InputRequest Type = "input_request"
	InputReply   Type = "input_reply"
)

// What a kernel publishes on [IOPub]. Clients also send the comm types, on [Shell].
const (
	Status            Type = "status"
	Stream            Type = "stream"
	ExecuteInput      Type = "execute_input"
	ExecuteResult     Type = "execute_result"
	DisplayData       Type = "display_data"
	UpdateDisplayData Type = "update_display_data"
	ClearOutput       Type = "clear_output"
	Error             Type = "error"
	CommOpen          Type = "comm_open"
	CommMsg           Type = "comm_msg"
	CommClose         Type = "comm_close"
	IOPubWelcome      Type = "iopub_welcome"
	DebugEvent        Type = "debug_event"
)

// Reply returns the type that answers t, or "" if t is not a request.
func (t Type) Reply() Type {
	if stem, ok := strings.CutSuffix(string(t), "_request"); ok {
		return Type(stem + "_reply")
	}
	return ""
}

// maxHeaderBytes bounds a client's header, which is repeated in every message that it causes.
const maxHeaderBytes = 64 << 10

const emptyObject = "{}"

// Message is one Jupyter message. Its parts stay encoded, so that passing it on costs no JSON work.
// A message that has been sent is shared between its readers and must not be changed.
type Message struct {
	// Type, ID and Session repeat the header's msg_type, msg_id and session.
	Type    Type
	ID      string
	Session string

	// An empty part is sent as {}. In a parsed message, only Header is known to be a JSON object.
	Header, Parent, Metadata, Content json.RawMessage
	Buffers                           [][]byte
}

// Size returns the bytes that m's parts and buffers hold.
func (m *Message) Size() int {
	size := len(m.Header) + len(m.Parent) + len(m.Metadata) + len(m.Content)
	for _, buffer := range m.Buffers {
		size += len(buffer)
	}
	return size
}

// parts returns the four JSON parts in wire order.
func (m *Message) parts() [4][]byte {
	return [4][]byte{orEmpty(m.Header), orEmpty(m.Parent), orEmpty(m.Metadata), orEmpty(m.Content)}
}

func orEmpty(part []byte) []byte {
	if len(part) == 0 || string(part) == "null" {
		return []byte(emptyObject)
	}
	return part
}

// parseParts builds a message from its header, parent, metadata, content and buffers, without copying.
func parseParts(parts [][]byte) (*Message, error) {
	if len(parts) < 4 {
		return nil, fmt.Errorf("the message has %d of its 4 parts (header, parent, metadata, content)", len(parts))
	}
	if len(parts[0]) > maxHeaderBytes {
		return nil, fmt.Errorf("the header has %d bytes; the limit is %d", len(parts[0]), maxHeaderBytes)
	}
	var header struct {
		Type    Type   `json:"msg_type"`
		ID      string `json:"msg_id"`
		Session string `json:"session"`
	}
	if err := jsonv2.Unmarshal(parts[0], &header); err != nil {
		return nil, fmt.Errorf("the header is not a valid JSON header: %w", err)
	}
	if header.Type == "" {
		return nil, errors.New("the header has no msg_type")
	}
	m := &Message{
		Type: header.Type, ID: header.ID, Session: header.Session,
		Header: parts[0], Parent: orEmpty(parts[1]), Metadata: orEmpty(parts[2]), Content: orEmpty(parts[3]),
	}
	if len(parts) > 4 {
		m.Buffers = parts[4:]
	}
	return m, nil
}

// Session makes the messages of one sender. A kernel keeps one for life, because clients drop what they
// have queued when its id changes. It is safe for concurrent use.
type Session struct {
	id   string
	sent atomic.Uint64
}

// NewSession returns a session with a random id.
func NewSession() *Session { return &Session{id: uuid.NewString()} }

// New returns a message with a fresh header. parent is the header of the message that caused it, or nil.
func (s *Session) New(t Type, parent, content json.RawMessage) *Message {
	header := append(make([]byte, 0, 256), `{"msg_id":"`...)
	idStart := len(header)
	header = append(append(header, s.id...), '_')
	header = strconv.AppendUint(header, s.sent.Add(1), 10)
	id := string(header[idStart:])
	header = jsonio.AppendString(append(header, `","msg_type":`...), string(t))
	header = append(append(header, `,"username":"kernel","session":"`...), s.id...)
	// jupyter_client reads at most six digits of a second.
	header = time.Now().UTC().AppendFormat(append(header, `","date":"`...), "2006-01-02T15:04:05.000000Z")
	header = append(header, `","version":"`+Version+`"}`...)
	return &Message{Type: t, ID: id, Session: s.id, Header: header, Parent: parent, Content: content}
}
