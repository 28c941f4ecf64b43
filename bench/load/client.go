package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"github.com/kern-kernel/kern-kernel/kernelproto"
)

// patience is how long anything may take before it counts as lost.
const patience = 3 * time.Minute

type server struct{ address, token string }

func (s server) header() http.Header { return http.Header{"Authorization": {"token " + s.token}} }

// call uses a connection for each request, so that none lingers to be counted as a leak.
func (s server) call(method, path string) ([]byte, error) { return s.send(method, path, "") }

func (s server) send(method, path, content string) ([]byte, error) {
	request, err := http.NewRequest(method, "http://"+s.address+path, strings.NewReader(content))
	if err != nil {
		return nil, err
	}
	request.Header, request.Close = s.header(), true
	response, err := (&http.Client{Timeout: patience}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= 300 {
		err = fmt.Errorf("%s %s: %s %s", method, path, response.Status, body)
	}
	return body, err
}

// usage is what the server's own process holds.
type usage struct{ bytes, goroutines, descriptors int }

func (s server) metrics() (map[string]float64, error) {
	body, err := s.call(http.MethodGet, "/metrics")
	values := map[string]float64{}
	for lines := bufio.NewScanner(bytes.NewReader(body)); lines.Scan(); {
		name, value, _ := strings.Cut(lines.Text(), " ")
		values[name], _ = strconv.ParseFloat(value, 64) // a line with labels may not split there, and is not needed
	}
	return values, err
}

func (s server) usage() (usage, error) {
	values, err := s.metrics()
	u := usage{int(values["process_resident_memory_bytes"]), int(values["go_goroutines"]), int(values["process_open_fds"])}
	if err == nil && min(u.bytes, u.goroutines, u.descriptors) == 0 {
		err = fmt.Errorf("/metrics lacks a figure: %+v", u)
	}
	return u, err
}

// client is a WebSocket on one kernel. The ids of its requests start with its name, which starts with
// the kernel's id, so any message shows whom it was meant for.
type client struct {
	ws           *websocket.Conn
	kernel, name string
	sent         int
	received     int
}

func (s server) connect(kernel, role string, framing kernelproto.Framing) (*client, error) {
	dialer := websocket.Dialer{HandshakeTimeout: patience}
	if framing != kernelproto.FramingLegacy {
		dialer.Subprotocols = []string{string(framing)}
	}
	ws, _, err := dialer.Dial("ws://"+s.address+"/api/kernels/"+kernel+"/channels?session_id="+role, s.header())
	return &client{ws: ws, kernel: kernel, name: kernel + "/" + role + "/"}, err
}

type message struct {
	kind    kernelproto.Type
	request string
	content struct {
		State  string `json:"execution_state"`
		Status string `json:"status"`
		Text   string `json:"text"`
	}
}

// receive returns the next message, or an error if that was not meant for this client.
func (c *client) receive() (got message, err error) {
	_, frame, err := c.ws.ReadMessage()
	if err != nil {
		return got, err
	}
	channel, m, err := kernelproto.Framing(c.ws.Subprotocol()).Parse(frame)
	if err != nil {
		return got, err
	}
	var parent struct {
		ID string `json:"msg_id"`
	}
	if json.Unmarshal(m.Parent, &parent) != nil || json.Unmarshal(m.Content, &got.content) != nil {
		return got, fmt.Errorf("%s got a malformed %s", c.name, m.Type)
	}
	c.received++
	got.kind, got.request = m.Type, parent.ID
	if !strings.HasPrefix(parent.ID, c.kernel) || (channel != kernelproto.IOPub && !strings.HasPrefix(parent.ID, c.name)) {
		return got, fmt.Errorf("%s got a %s that was meant for %q", c.name, m.Type, parent.ID)
	}
	return got, nil
}

// runCell runs a cell that prints its own id, and checks each of its messages and their order.
func (c *client) runCell() error {
	c.sent++
	id := c.name + strconv.Itoa(c.sent)
	frame, isBinary := kernelproto.Framing(c.ws.Subprotocol()).Append(nil, kernelproto.Shell, &kernelproto.Message{
		Type: kernelproto.ExecuteRequest, ID: id,
		Header:  fmt.Appendf(nil, `{"msg_id":%q,"msg_type":%q}`, id, kernelproto.ExecuteRequest),
		Content: fmt.Appendf(nil, `{"code":"print('%s')"}`, id),
	})
	opcode := websocket.TextMessage
	if isBinary {
		opcode = websocket.BinaryMessage
	}
	if err := c.ws.WriteMessage(opcode, frame); err != nil {
		return err
	}
	if err := c.ws.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	var story string
	for {
		got, err := c.receive()
		if err != nil {
			return fmt.Errorf("cell %s, after %q: %w", id, story, err)
		}
		if got.request != id {
			if strings.HasPrefix(got.request, c.name) {
				return fmt.Errorf("a %s of %s came after its idle", got.kind, got.request)
			}
			continue
		}
		story += got.content.Text
		if got.kind != kernelproto.Stream {
			story += "[" + string(got.kind) + " " + got.content.State + got.content.Status + "]"
		}
		if got.content.State == "idle" {
			break
		}
	}
	if want := "[status busy][execute_input ]" + id + "\n[execute_reply ok][status idle]"; story != want {
		return fmt.Errorf("a cell's messages were %q, not %q", story, want)
	}
	return nil
}

// watch reads until the kernel is stopped, and checks that it saw the output of so many cells.
func (c *client) watch(cells int) error {
	if err := c.ws.SetReadDeadline(time.Time{}); err != nil {
		return err
	}
	var lines, idles int
	for {
		got, err := c.receive()
		switch {
		case got.content.State == "dead" && lines == cells && idles == cells:
			return nil
		case got.content.State == "dead":
			return fmt.Errorf("%s saw %d lines and %d idles of %d cells", c.name, lines, idles, cells)
		case err != nil:
			return err
		case got.content.State == "idle":
			idles++
		}
		lines += strings.Count(got.content.Text, "\n")
	}
}
