package mcpserver

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// versionWithBatches is the one version of MCP in which a line may hold an array of messages.
const versionWithBatches = "2025-03-26"

// batch gathers the answers to such a line, which leave as one array. stdio.writing guards it.
type batch struct {
	owed    int // answers, and one more until the whole line has been read
	answers [][]byte
}

func (s *stdio) openBatch(text []byte) error {
	if json.Unmarshal(text, &s.batched) != nil || len(s.batched) == 0 {
		return s.refuse(nil, jsonrpc.CodeInvalidRequest, "the batch is empty")
	}
	s.reading = &batch{owed: 1}
	return nil
}

// acceptBatched is accept for the batch's next message.
func (s *stdio) acceptBatched() (jsonrpc.Message, error) {
	message, err := s.acceptMessage(s.batched[0])
	s.batched = s.batched[1:]
	if err != nil || len(s.batched) > 0 {
		return message, err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	read := s.reading
	s.reading = nil
	return message, s.answer(read, nil)
}

// takeBatch returns the batch that a request came in, or nil. The caller holds s.writing.
func (s *stdio) takeBatch(id jsonrpc.ID) *batch {
	defer delete(s.batchOf, id)
	return s.batchOf[id]
}

// answer writes a message, or adds it to its batch if it has one. A nil message is an answer that is no
// longer wanted. The caller holds s.writing.
func (s *stdio) answer(b *batch, message []byte) error {
	if b != nil {
		if message != nil {
			b.answers = append(b.answers, message)
		}
		b.owed--
		if b.owed > 0 || b.answers == nil {
			return nil
		}
		message = slices.Concat([]byte("["), bytes.Join(b.answers, []byte(",")), []byte("]"))
	}
	if message == nil {
		return nil
	}
	_, err := s.output.Write(append(message, '\n'))
	return err
}
