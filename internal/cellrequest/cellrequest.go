// Package cellrequest reads the JSON object that asks for a cell, on a line of `repl --json` or in the
// body of an HTTP request. It also reads those that ask for a command or a port, and timeout_s for the
// front doors that have requests of their own.
package cellrequest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/language"
)

const (
	example = `{"code": "1 + 1"}`
	// maxSeconds keeps a timeout within a time.Duration. The sandbox's own limit is far lower.
	maxSeconds = 1e9
)

// Request asks for code to be run, or for a checkpoint or a rollback.
type Request struct {
	// ID is the request's "id" as it was written, or nil.
	ID json.RawMessage

	cell cellrunner.Cell
}

// Cell returns what to run. A checkpoint or a rollback is its directive.
func (r Request) Cell() cellrunner.Cell { return r.cell }

// requestError matches cellrunner.ErrInvalid.
type requestError struct{ error }

func (requestError) Is(target error) bool { return target == cellrunner.ErrInvalid }

// Parse reads one request. Its errors match cellrunner.ErrInvalid, and come with the ID if that could be read.
func Parse(data []byte) (Request, error) {
	r, err := parse(data)
	if err != nil {
		return r, requestError{err}
	}
	return r, nil
}

// field is where a request's member goes, and what it must be. With no want it holds variables, which no error quotes.
type field struct {
	into any
	want string
}

// decode reads an object that has only known fields. "id" is read first, so that it is there after an error.
func decode(data []byte, example string, known map[string]field) error {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if !utf8.Valid(data) {
		return errors.New("the request is not valid UTF-8; send it in that encoding")
	}
	var fields map[string]json.RawMessage
	var syntax *json.SyntaxError
	if err := json.Unmarshal(data, &fields); errors.As(err, &syntax) {
		return fmt.Errorf("the request is not valid JSON (%w, at byte %d); send one object, such as %s", err, syntax.Offset, example)
	} else if err != nil || fields == nil {
		return errors.New("the request is not a JSON object; send one such as " + example)
	}
	if id, ok := known["id"].into.(*json.RawMessage); ok {
		*id = fields["id"]
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field, ok := known[name]
		switch {
		case !ok: // ignoring a misspelt "timeout" or "ephemeral" would run the cell in a way that was not asked for
			return fmt.Errorf("the request has an unknown field %.40q; the fields are %s", name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		case json.Unmarshal(fields[name], field.into) == nil:
		case field.want == "":
			return fmt.Errorf("%q must be an object whose values are strings", name)
		default:
			return fmt.Errorf("%q is %.40s; it must be %s", name, fields[name], field.want)
		}
	}
	return nil
}

func parse(data []byte) (r Request, err error) {
	var code, checkpoint, rollback *string
	var seconds *float64
	err = decode(data, example, map[string]field{
		"id":         {&r.ID, "any value"},
		"code":       {&code, "a string"},
		"timeout_s":  {&seconds, "a number of seconds"},
		"ephemeral":  {&r.cell.Ephemeral, "true or false"},
		"language":   {&r.cell.Language, languageChoices()},
		"checkpoint": {&checkpoint, "a name, as a string"},
		"rollback":   {&rollback, "a name, as a string"},
	})
	if err != nil {
		return r, err
	}
	if seconds != nil {
		timeout, err := Timeout(*seconds)
		if err != nil {
			return r, fmt.Errorf(`"timeout_s" %w`, err)
		}
		r.cell.Timeout = timeout
	}

	switch {
	case code != nil && checkpoint == nil && rollback == nil:
		r.cell.Code = *code
	case code == nil && checkpoint != nil && rollback == nil:
		r.cell.Code, err = Directive("checkpoint", *checkpoint)
	case code == nil && checkpoint == nil && rollback != nil:
		r.cell.Code, err = Directive("rollback", *rollback)
	case code == nil && checkpoint == nil:
		err = errors.New(`the request has no "code"; send one such as ` + example)
	default:
		err = errors.New(`the request has more than one of "code", "checkpoint" and "rollback"; send each by itself`)
	}
	return r, err
}

// Timeout turns a timeout_s into a Cell.Timeout. Zero asks for the default. Whether it is too long is
// for the sandbox to say. The error reads on from the field's name.
func Timeout(seconds float64) (time.Duration, error) {
	switch {
	case seconds < 0:
		return 0, fmt.Errorf("is %v; it must be above zero, or 0 for the default", seconds)
	case seconds == 0:
		return 0, nil
	}
	return max(time.Nanosecond, time.Duration(min(seconds, maxSeconds)*float64(time.Second))), nil
}

func languageChoices() string {
	names := language.Names()
	last := len(names) - 1
	return `"` + strings.Join(names[:last], `", "`) + `" or "` + names[last] + `"`
}

// Directive returns the cell that takes a checkpoint, or rolls back to one.
func Directive(verb, name string) (string, error) {
	if name == "" || strings.ContainsFunc(name, unicode.IsSpace) {
		return "", fmt.Errorf("%q is %.80q; it must be a name with no spaces", verb, name)
	}
	return "%kern " + verb + " " + name, nil
}
