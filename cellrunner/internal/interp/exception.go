package interp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// An exception's value and its traceback are each cut to Options.MaxOutput, within these bounds. It is cut
// and not dropped, since it is the one output that says why the cell failed.
const minErrorText, maxErrorText = 64 << 10, 4 << 20

// LineOverhead is what a line of a traceback costs beyond its text.
const LineOverhead = 16

// ErrorLimit returns the most text that one part of an exception keeps.
func ErrorLimit(maxOutput int64) int { return int(max(minErrorText, min(maxOutput, maxErrorText))) }

// rawException is an Exception as a shim sends it, of any size.
type rawException struct {
	Name      string          `json:"ename"`
	Value     string          `json:"evalue"`
	Traceback json.RawMessage `json:"traceback"`
}

// bounded returns the exception with its middle left out where it passes limit, and whether it did.
func (e *rawException) bounded(limit int) (_ *Exception, cut bool) {
	if e == nil {
		return nil, false
	}
	lines, cut := boundedLines(e.Traceback, limit)
	return &Exception{Name: shorten(e.Name, limit/64), Value: shorten(e.Value, limit), Traceback: lines},
		cut || len(e.Name) > limit/64 || len(e.Value) > limit
}

// boundedLines reads the strings that a JSON array begins with, and keeps the first and the last of them.
func boundedLines(array json.RawMessage, limit int) (_ []string, cut bool) {
	head := []string{}
	d := jsontext.NewDecoder(bytes.NewBuffer(array), lenient)
	if open, err := d.ReadToken(); err != nil || open.Kind() != '[' {
		return head, false
	}
	var tail []string
	size, leftOut := 0, 0
	for token, err := d.ReadToken(); err == nil && token.Kind() == '"'; token, err = d.ReadToken() {
		whole := token.String()
		line := shorten(whole, limit/4)
		cut = cut || len(whole) > limit/4
		size += LineOverhead + len(line)
		if size <= limit/2 && len(tail) == 0 {
			head = append(head, line)
			continue
		}
		tail = append(tail, line)
		for size > limit {
			size -= LineOverhead + len(tail[0])
			tail = tail[1:]
			leftOut++
		}
	}
	if leftOut > 0 {
		head = append(head, fmt.Sprintf("[kern-kernel: %d lines left out]", leftOut))
	}
	return append(head, tail...), cut || leftOut > 0
}

// shorten keeps about limit bytes of text, from both of its ends.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s [kern-kernel: %d bytes left out] %s",
		strings.ToValidUTF8(text[:limit/2], ""), len(text)-limit, strings.ToValidUTF8(text[len(text)-limit/2:], ""))
}
