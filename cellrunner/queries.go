package cellrunner

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
)

// queryTimeout is how long a query may take before it is interrupted. A property or a __dir__ that
// hangs should not keep the kernel from its cells.
const queryTimeout = 30 * time.Second

// Completions are the ways to go on at a cursor. Each match replaces the code from Start to End,
// which count code points.
type Completions struct {
	Matches []string `json:"matches"`
	Start   int      `json:"cursor_start"`
	End     int      `json:"cursor_end"`
	// Metadata is a JSON object, as in Jupyter's complete reply.
	Metadata json.RawMessage `json:"metadata"`
}

// Completeness says whether code is ready to run.
type Completeness struct {
	// Status is "complete", "incomplete", "invalid" or "unknown".
	Status string `json:"status"`
	// Indent suggests how to begin the next line of incomplete code.
	Indent string `json:"indent"`
}

type cursorFields struct {
	Code   string `json:"code"`
	Cursor int    `json:"cursor_pos"`
	Detail int    `json:"detail_level"`
}

func clampCursor(code string, cursor int) int {
	return max(0, min(cursor, utf8.RuneCountInString(code)))
}

// Complete returns the completions at a cursor, which counts code points.
func (k *Kernel) Complete(ctx context.Context, code string, cursor int) (Completions, error) {
	cursor = clampCursor(code, cursor)
	found := Completions{Start: cursor, End: cursor}
	err := k.query(ctx, shimlink.Complete, marshal(cursorFields{Code: code, Cursor: cursor}), &found)
	if found.Matches == nil {
		found.Matches = []string{}
	}
	found.Start = clampCursor(code, found.Start)
	found.End = max(found.Start, clampCursor(code, found.End))
	found.Metadata = objectOrEmpty(found.Metadata)
	return found, err
}

// Inspect describes the object at a cursor, with its source if detail is 1. It returns nil if there is none.
func (k *Kernel) Inspect(ctx context.Context, code string, cursor, detail int) (Bundle, error) {
	var reply struct {
		Data json.RawMessage `json:"data"`
	}
	err := k.query(ctx, shimlink.Inspect, marshal(cursorFields{code, clampCursor(code, cursor), detail}), &reply)
	if err != nil || shaped(reply.Data, '{') == nil {
		return nil, err
	}
	return decodeBundle(reply.Data)
}

// IsComplete says whether a console should run code, or ask for another line.
func (k *Kernel) IsComplete(ctx context.Context, code string) (Completeness, error) {
	cell := Cell{Code: code}
	if script, err := parseDirectives(&cell, &k.sb.cfg); err != nil {
		return Completeness{Status: "invalid"}, nil
	} else if !script.hasCode && len(script.before) > 0 {
		return Completeness{Status: "complete"}, nil
	} else if !script.hasCode {
		return Completeness{Status: "incomplete"}, nil // a %%kern line that waits for its cell
	}
	var found Completeness
	err := k.query(ctx, shimlink.IsComplete, marshal(cursorFields{Code: cell.Code}), &found)
	if !slices.Contains([]string{"complete", "incomplete", "invalid"}, found.Status) {
		found.Status = "unknown"
	}
	return found, err
}

// History takes the content of a Jupyter history request, and returns the JSON array of its reply.
func (k *Kernel) History(ctx context.Context, query json.RawMessage) (json.RawMessage, error) {
	if len(query) > maxFields || !isObject(query) {
		return nil, invalidf("a history query must be a JSON object")
	}
	var reply struct {
		History json.RawMessage `json:"history"`
	}
	err := k.query(ctx, shimlink.History, query, &reply)
	if shaped(reply.History, '[') == nil {
		reply.History = json.RawMessage("[]")
	}
	return reply.History, err
}

// query asks the interpreter. Where there is none to ask, it leaves reply as it is.
func (k *Kernel) query(ctx context.Context, kind shimlink.Type, fields []byte, reply any) error {
	if len(fields) > maxCode {
		return invalidf("the code is too large to ask about")
	}
	if err := k.acquire(ctx); err != nil {
		return err
	}
	defer k.release()
	k.noticeIdleLoss()
	if k.language == Bash || k.lost != nil && k.sb.cfg.AfterFault != AfterFaultRestart {
		return nil
	}
	c := k.begin(k.newCall(Cell{}))
	defer c.finish(nil)
	s, err := k.session(ctx, c)
	if errors.Is(err, errInterrupted) {
		return nil
	} else if err != nil {
		return err
	}
	r := newRequest(kind, c)
	s.send(r, -1, fields)
	if done, _ := s.await(ctx, r, queryTimeout, OnTimeoutInterrupt); !done {
		return k.announceLoss(&stateLostError{k.lose()})
	}
	return decodeFields(r.reply, reply)
}
