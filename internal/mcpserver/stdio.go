package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kern-kernel/kern-kernel/internal/jsonio"
	"github.com/kern-kernel/kern-kernel/internal/lines"
)

// maxWaiting is how many tool calls may wait before reading pauses.
const maxWaiting = 64

const (
	methodInitialize = "initialize"
	methodCall       = "tools/call"
	methodCancel     = "notifications/cancelled"
	methodListen     = "subscriptions/listen" // is answered only when the connection ends
)

// stdio is the stdio transport. It differs from the SDK's own in three ways: a bad line gets an error
// and does not end the connection; tool calls are passed on one at a time, so that they take effect in
// the order they were sent; and the end of input waits for the answers that are still owed.
//
// Lock order: writing, then mu.
type stdio struct {
	input    <-chan lines.Line // nil after the end of input
	batched  []json.RawMessage // the messages of a batch that are still to be read
	reading  *batch            // the one that they belong to
	batches  bool              // the client speaks the one version that has them
	waiting  []*jsonrpc.Request
	answered chan struct{}
	closed   <-chan struct{}
	close    context.CancelFunc

	mu        sync.Mutex
	owed      map[jsonrpc.ID]bool
	running   jsonrpc.ID // the tool call that was passed on, if any
	cancelled bool       // its caller no longer wants an answer

	writing sync.Mutex
	output  io.Writer
	batchOf map[jsonrpc.ID]*batch
}

func newStdio(ctx context.Context, in io.Reader, out io.Writer) *stdio {
	ctx, cancel := context.WithCancel(ctx)
	return &stdio{
		input: lines.Read(ctx, in, MaxMessage), output: jsonio.EscapeControls(out), closed: ctx.Done(), close: cancel,
		answered: make(chan struct{}, 1), owed: map[jsonrpc.ID]bool{}, batchOf: map[jsonrpc.ID]*batch{},
	}
}

func (s *stdio) Connect(context.Context) (mcp.Connection, error) { return s, nil }

func (s *stdio) SessionID() string { return "" }

func (s *stdio) Close() error {
	s.close()
	return nil
}

// Read is called from one goroutine only.
func (s *stdio) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		call, settled := s.nextCall()
		if call != nil {
			return call, nil
		}
		if len(s.batched) > 0 {
			if message, err := s.acceptBatched(); message != nil || err != nil {
				return message, err
			}
			continue
		}
		input := s.input
		if input == nil && settled {
			return nil, io.EOF
		}
		if len(s.waiting) >= maxWaiting {
			input = nil
		}
		select {
		case line, ok := <-input:
			if !ok {
				s.input = nil
			} else if message, err := s.accept(line); message != nil || err != nil {
				return message, err
			}
		case <-s.answered:
		case <-s.closed:
			return nil, io.EOF
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// nextCall returns the next tool call if none is running, or else whether no answer is owed.
func (s *stdio) nextCall() (call *jsonrpc.Request, settled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running.IsValid() || len(s.waiting) == 0 {
		return nil, len(s.owed) == 0
	}
	call = s.waiting[0]
	s.waiting = slices.Delete(s.waiting, 0, 1)
	s.running, s.cancelled = call.ID, false
	return call, false
}

// accept returns the line's message if it is to be passed on at once.
func (s *stdio) accept(line lines.Line) (jsonrpc.Message, error) {
	text := bytes.TrimSpace(line.Text)
	switch {
	case line.Err != nil || len(text) == 0:
		return nil, line.Err
	case line.TooLong:
		return nil, s.refuse(text, jsonrpc.CodeInvalidRequest,
			fmt.Sprintf("the message is larger than %d MiB; send large data as several files", MaxMessage>>20))
	case !json.Valid(text):
		return nil, s.refuse(text, jsonrpc.CodeParseError, "the line is not JSON; send one message on each line")
	case text[0] == '[' && s.batches:
		return nil, s.openBatch(text)
	}
	return s.acceptMessage(text)
}

func (s *stdio) acceptMessage(text []byte) (jsonrpc.Message, error) {
	message, err := jsonrpc.DecodeMessage(text)
	if err != nil {
		return nil, s.refuse(text, jsonrpc.CodeInvalidRequest, `the line is not one JSON-RPC 2.0 message, with "jsonrpc" and "method"`)
	}
	request, ok := message.(*jsonrpc.Request)
	switch {
	case !ok || request.Method == methodListen:
	case request.Method == methodCancel && !request.IsCall():
		return message, s.cancel(request.Params)
	case !request.IsCall() && request.Method == methodCall:
		return nil, s.refuse(text, jsonrpc.CodeInvalidRequest, `a tool call needs an "id"`)
	case !request.IsCall():
	case !s.owe(request.ID):
		return nil, s.refuse(nil, jsonrpc.CodeInvalidRequest, "that id belongs to a request that has not been answered; use a new one")
	case request.Method == methodInitialize:
		var hello mcp.InitializeParams
		s.batches = json.Unmarshal(request.Params, &hello) == nil && hello.ProtocolVersion == versionWithBatches
	case request.Method == methodCall:
		s.waiting = append(s.waiting, request)
		return nil, nil
	}
	return message, nil
}

func (s *stdio) owe(id jsonrpc.ID) (isNew bool) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	isNew = !s.owed[id]
	s.owed[id] = true
	if isNew && s.reading != nil {
		s.batchOf[id] = s.reading
		s.reading.owed++
	}
	return isNew
}

// cancelledID returns the request that a cancellation names. It is not valid if there is none.
func cancelledID(params json.RawMessage) (id jsonrpc.ID) {
	var cancelled mcp.CancelledParams
	decoder := json.NewDecoder(bytes.NewReader(params))
	decoder.UseNumber()
	if decoder.Decode(&cancelled) == nil {
		id, _ = jsonrpc.MakeID(cancelled.RequestID)
	}
	return id
}

// cancel drops a waiting call. The SDK stops a running one.
func (s *stdio) cancel(params json.RawMessage) error {
	id := cancelledID(params)
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	s.cancelled = s.cancelled || id.IsValid() && id == s.running
	s.mu.Unlock()
	i := slices.IndexFunc(s.waiting, func(call *jsonrpc.Request) bool { return call.ID == id })
	if i < 0 {
		return nil
	}
	s.waiting = slices.Delete(s.waiting, i, i+1)
	s.settle(id)
	return s.answer(s.takeBatch(id), nil)
}

// refuse answers the text that was just read. MCP has no null id, so one that is not known is left out.
func (s *stdio) refuse(text []byte, code int, why string) error {
	refusal := map[string]any{"jsonrpc": "2.0", "error": map[string]any{"code": code, "message": why + ". Nothing was run"}}
	if id := lines.ID(text); id != nil && strings.ContainsRune(`"-0123456789`, rune(id[0])) {
		refusal["id"] = id
	}
	reply, err := jsonio.Marshal(refusal, jsonio.EscapeHTML)
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.reading != nil {
		s.reading.owed++
	}
	return cmp.Or(err, s.answer(s.reading, reply))
}

func (s *stdio) Write(_ context.Context, message jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	// Taken before the call counts as answered, so that the next call's answer cannot overtake it.
	s.writing.Lock()
	defer s.writing.Unlock()
	response, ok := message.(*jsonrpc.Response)
	if !ok {
		return s.answer(nil, data)
	}
	if !s.settle(response.ID) {
		data = nil
	}
	return s.answer(s.takeBatch(response.ID), data)
}

// settle records that a request has its answer, and says whether the client still wants it.
func (s *stdio) settle(id jsonrpc.ID) (wanted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.owed, id)
	wanted = id != s.running || !s.cancelled
	if id == s.running {
		s.running = jsonrpc.ID{}
	}
	select {
	case s.answered <- struct{}{}:
	default:
	}
	return wanted
}
