// Package lean is the benchmark's Jupyter client, over ZeroMQ or a WebSocket. It shares no code with
// the product. While the clock runs it only sends a request and gathers the frames that answer it;
// signatures are verified and content is decoded after the clock has stopped.
package lean

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// patience bounds every wait for a kernel.
const patience = 2 * time.Minute

// message is a Jupyter message as it arrived. The signature is empty on a WebSocket.
type message struct {
	signature                         []byte
	header, parent, metadata, content []byte
}

// kind finds msg_type without decoding the header. Decoding later confirms it.
func (m message) kind() string {
	_, rest, _ := bytes.Cut(m.header, []byte(`"msg_type"`))
	_, rest, _ = bytes.Cut(rest, []byte(`"`))
	kind, _, _ := bytes.Cut(rest, []byte(`"`))
	return string(kind)
}

type transport interface {
	encode(m message) []byte
	send(wire []byte) error
	// receive returns the next message. Once idle has been seen, only the reply is awaited.
	receive(idle bool) (message, error)
	verify(m message) error
	close()
}

// Client runs cells on one kernel, one at a time.
type Client struct {
	transport transport
	session   string
	sent      int
}

func newClient(t transport) *Client { return &Client{transport: t, session: rand.Text()} }

// Close drops the connection and leaves the kernel running.
func (c *Client) Close() { c.transport.close() }

// Answer is all that a kernel said about one cell.
type Answer struct {
	// Took runs from sending the request to having both the reply and the idle status.
	Took time.Duration
	// Ended is when the clock stopped.
	Ended time.Time
	// Error is "name: value" if the cell failed.
	Error string
	// Value is the text of the cell's result.
	Value  string
	Stdout string
	// Displays holds the MIME bundle of each display.
	Displays []map[string]string
}

// Execute runs a cell as JupyterLab would, with history on.
func (c *Client) Execute(code string) (Answer, error) {
	c.sent++
	id := fmt.Appendf(nil, `"%s-%d"`, c.session, c.sent)
	quoted, err := json.Marshal(code)
	if err != nil {
		return Answer{}, err
	}
	wire := c.transport.encode(message{
		header: fmt.Appendf(nil, `{"msg_id":%s,"msg_type":"execute_request","session":%q,"username":"bench","version":"5.3","date":%q}`,
			id, c.session, time.Now().UTC().Format("2006-01-02T15:04:05.000000Z")),
		parent:   []byte("{}"),
		metadata: []byte("{}"),
		content: fmt.Appendf(nil, `{"code":%s,"silent":false,"store_history":true,"user_expressions":{},"allow_stdin":false,"stop_on_error":false}`,
			quoted),
	})
	gathered := make([]message, 0, 8)

	start := time.Now()
	if err := c.transport.send(wire); err != nil {
		return Answer{}, err
	}
	for idle, replied := false, false; !idle || !replied; {
		m, err := c.transport.receive(idle)
		if err != nil {
			return Answer{}, err
		}
		if !bytes.Contains(m.parent, id) {
			continue
		}
		gathered = append(gathered, m)
		switch m.kind() {
		case "status":
			idle = bytes.Contains(m.content, []byte(`"idle"`))
		case "execute_reply":
			replied = true
		}
	}
	ended := time.Now()

	answer, err := c.decode(gathered)
	answer.Took, answer.Ended = ended.Sub(start), ended
	return answer, err
}

func (c *Client) decode(gathered []message) (Answer, error) {
	var answer Answer
	var stdout strings.Builder
	for _, m := range gathered {
		if err := c.transport.verify(m); err != nil {
			return answer, err
		}
		var fields struct {
			Kind                              string `json:"msg_type"`
			Status, Ename, Evalue, Name, Text string
			Data                              map[string]string
		}
		for _, part := range [][]byte{m.header, m.content} {
			if err := json.Unmarshal(part, &fields); err != nil {
				return answer, fmt.Errorf("decoding %s: %w", m.kind(), err)
			}
		}
		switch fields.Kind {
		case "execute_reply":
			if fields.Status != "ok" {
				answer.Error = fields.Ename + ": " + fields.Evalue
			}
		case "execute_result":
			answer.Value = fields.Data["text/plain"]
		case "display_data":
			answer.Displays = append(answer.Displays, fields.Data)
		case "stream":
			if fields.Name == "stdout" {
				stdout.WriteString(fields.Text)
			}
		}
	}
	answer.Stdout = stdout.String()
	return answer, nil
}
