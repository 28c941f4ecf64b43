// Package jsonio is how kern-kernel writes JSON. Only notebooks are written otherwise, by package
// pyjson, since they must match Python's output byte for byte.
//
// Values are encoded by the rules of encoding/json, except that <, > and & stay as they are, and the
// controls from U+0080 to U+009F are escaped: a terminal obeys some, and U+0085 ends a line for some readers.
package jsonio

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Option changes how a value is written.
type Option int

const (
	// Indent gives each member a line, indented by two spaces.
	Indent Option = iota
	// EscapeHTML writes <, > and & as \u escapes. It is for formats that were released that way.
	EscapeHTML
)

// WriteLine writes value and a newline, with one call of w.Write.
func WriteLine(w io.Writer, value any, options ...Option) error {
	encoder := json.NewEncoder(controlEscaper{w})
	encoder.SetEscapeHTML(slices.Contains(options, EscapeHTML))
	if slices.Contains(options, Indent) {
		encoder.SetIndent("", "  ")
	}
	return encoder.Encode(value)
}

// EscapeControls returns a writer that escapes those controls in JSON that a library has encoded.
// No Write may end inside a character.
func EscapeControls(w io.Writer) io.Writer { return controlEscaper{w} }

// controlEscaper takes whole JSON values. Outside a string they have no such character.
type controlEscaper struct{ w io.Writer }

func (e controlEscaper) Write(value []byte) (int, error) {
	var escaped []byte
	done := 0
	for at := 0; ; at++ {
		next := bytes.IndexByte(value[at:], 0xc2) // which begins each of them in UTF-8
		if next < 0 {
			break
		}
		at += next
		if at+1 < len(value) && value[at+1] >= 0x80 && value[at+1] < 0xa0 {
			escaped = fmt.Appendf(append(escaped, value[done:at]...), `\u%04x`, value[at+1])
			done = at + 2
		}
	}
	if done == 0 {
		return e.w.Write(value)
	}
	_, err := e.w.Write(append(escaped, value[done:]...))
	return len(value), err
}

// Marshal returns value as JSON, with no newline at the end.
func Marshal(value any, options ...Option) ([]byte, error) {
	var line bytes.Buffer
	if err := WriteLine(&line, value, options...); err != nil {
		return nil, err
	}
	return line.Bytes()[:line.Len()-1], nil
}

// AppendString appends text as a JSON string, for a message whose other parts are JSON already.
// It escapes only what JSON requires, and replaces invalid UTF-8 with U+FFFD.
func AppendString[Text ~string | ~[]byte](dst []byte, text Text) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // the error only reports the replacement
	return dst
}
