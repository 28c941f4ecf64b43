package interp

import (
	"encoding/json"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
)

// MaxCode is far above any source that people write, and keeps a request within one frame.
const MaxCode = 128 << 20

// QueryKind says what a Query asks.
type QueryKind shimlink.Type

// The kinds of query.
const (
	Complete   = QueryKind(shimlink.Complete)
	Inspect    = QueryKind(shimlink.Inspect)
	IsComplete = QueryKind(shimlink.IsComplete)
	History    = QueryKind(shimlink.History)
)

// Query is a question that changes no state.
type Query struct {
	Kind QueryKind
	Code string
	// Cursor counts code points.
	Cursor, Detail int
	// History is the content of a Jupyter history request.
	History json.RawMessage
}

// Answer is what any kind of query found.
type Answer struct {
	Matches  []string        `json:"matches"`
	Start    int             `json:"cursor_start"`
	End      int             `json:"cursor_end"`
	Metadata json.RawMessage `json:"metadata"`
	Data     Bundle          `json:"-"`
	Status   string          `json:"status"`
	Indent   string          `json:"indent"`
	History  json.RawMessage `json:"history"`
}

func (q *Query) clamp(cursor int) int { return max(0, min(cursor, utf8.RuneCountInString(q.Code))) }

// BeforeCursor returns the code up to the cursor.
func (q *Query) BeforeCursor() string { return string([]rune(q.Code)[:q.clamp(q.Cursor)]) }

// ReplyOf returns the reply that carries an answer which no shim gave.
func ReplyOf(a Answer) Reply { return Reply{fields: marshal(a)} }

func (q *Query) encode() (shimlink.Type, [][]byte) {
	fields := q.History
	if q.Kind != History {
		fields = marshal(map[string]any{"code": q.Code, "cursor_pos": q.clamp(q.Cursor), "detail_level": q.Detail})
	}
	return shimlink.Type(q.Kind), [][]byte{fields}
}

// Check says why a query cannot be sent.
func (q *Query) Check() error {
	if q.Kind == History && (len(q.History) > maxFields || !isObject(q.History)) {
		return errors.New("a history query must be a JSON object")
	}
	if _, parts := q.encode(); len(parts[0]) > MaxCode {
		return errors.New("the code is too large to ask about")
	}
	return nil
}

// Answer reads a query's reply. The Answer is well formed even after an error, and for the zero Reply.
func (q *Query) Answer(reply Reply) (Answer, error) {
	var sent struct {
		Answer
		Found json.RawMessage `json:"data"`
	}
	sent.Start, sent.End = q.Cursor, q.Cursor
	var err error
	if reply.fields != nil {
		err = decodeFields(reply.fields, &sent)
	}
	a := sent.Answer
	if err == nil && shaped(sent.Found, '{') != nil {
		a.Data, err = decodeBundle(sent.Found)
	}
	if a.Matches == nil {
		a.Matches = []string{}
	}
	a.Start = q.clamp(a.Start)
	a.End = max(a.Start, q.clamp(a.End))
	a.Metadata = objectOrEmpty(a.Metadata)
	if !slices.Contains([]string{"complete", "incomplete", "invalid"}, a.Status) {
		a.Status = "unknown"
	}
	if shaped(a.History, '[') == nil {
		a.History = json.RawMessage("[]")
	}
	return a, err
}
