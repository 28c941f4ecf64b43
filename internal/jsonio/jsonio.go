// Package jsonio is how kern-kernel writes JSON. Only notebooks are written otherwise, by package
// pyjson, since they must match Python's output byte for byte.
//
// Values are encoded by the rules of encoding/json, except that <, > and & stay as they are.
package jsonio

import (
	"bytes"
	"encoding/json"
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
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(slices.Contains(options, EscapeHTML))
	if slices.Contains(options, Indent) {
		encoder.SetIndent("", "  ")
	}
	return encoder.Encode(value)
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
