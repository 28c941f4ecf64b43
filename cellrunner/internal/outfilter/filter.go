// Package outfilter is the allow-list for what an untrusted box shows. What passes cannot run script
// in a front end, and cannot make it load anything.
//
// Front ends trust a live kernel, and each parses markup in its own way. So nothing is passed on in the
// hope that they read it as this package did: it is either rebuilt from parts that are known, or holds
// none of the characters that could start markup.
//
// Lock order: Filter.mu, then Widgets.mu.
package outfilter

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync"

	"github.com/kern-kernel/kern-kernel/internal/jsonio"
	"github.com/kern-kernel/kern-kernel/internal/term/ansi"
)

const (
	// maxNotes bounds what one cell is told.
	maxNotes = 8
	// maxJSON bounds the JSON that is decoded into maps, which take many times its size.
	maxJSON = 16 << 20
	// maxWork bounds the markup that is parsed for one message, in bytes of text or their equivalent
	// in time. It is about a second.
	maxWork = 24 << 20
)

// What was dropped, for the notes.
const (
	droppedScript   = "a script"
	droppedRemote   = "content that the browser would have fetched"
	droppedTeX      = "a TeX command that is not on its list"
	droppedTooLarge = "markup that is too large or too deep to check"
	droppedWidget   = "a widget or comm that is not one of ipywidgets' own"
	droppedState    = "part of a widget's state"
	droppedPayload  = "a request to edit the notebook or a file"
)

// object is a decoded JSON object.
type object = map[string]any

// Filter checks the output of one cell, query or comm message. It is safe for concurrent use.
type Filter struct {
	widgets *Widgets

	mu      sync.Mutex
	streams map[string]*ansi.Scanner
	dropped []string // each kind once
	told    int      // how many of them Notes has returned
	work    int      // what is left of maxWork for this message
}

// New returns a filter for a request to the kernel that has these widgets.
func New(widgets *Widgets) *Filter {
	return &Filter{widgets: widgets, streams: map[string]*ansi.Scanner{}}
}

// Notes returns a line for each kind of thing that was dropped since the last call, unless it has been told before.
func (f *Filter) Notes() (lines string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, what := range f.dropped[f.told:] {
		lines += note(what) + "\n"
	}
	f.told = len(f.dropped)
	return lines
}

func note(what string) string { return "[kern-kernel: --untrusted dropped " + what + ".]" }

func (f *Filter) drop(what string) {
	if len(f.dropped) < maxNotes && !slices.Contains(f.dropped, what) {
		f.dropped = append(f.dropped, what)
	}
}

// begin locks the filter for one message, and returns what unlocks it.
func (f *Filter) begin() (end func()) {
	f.mu.Lock()
	f.work = maxWork
	return f.mu.Unlock
}

// afford reports whether the message has that much work left, and takes it.
func (f *Filter) afford(work int) bool {
	if work > f.work {
		f.drop(droppedTooLarge)
		return false
	}
	f.work -= work
	return true
}

// decode returns the zero value for JSON of another type. Numbers keep their digits.
func decode[T any](f *Filter, data json.RawMessage) (value T) {
	if len(data) > maxJSON {
		f.drop(droppedTooLarge)
		return value
	}
	var decoded any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&decoded) != nil {
		return value
	}
	return as[T](decoded)
}

// as returns the zero value for a value of another type.
func as[T any](value any) T {
	typed, _ := value.(T)
	return typed
}

// encode takes values that came from JSON, and so cannot fail.
func encode(value any) json.RawMessage {
	data, _ := jsonio.Marshal(value)
	return data
}
