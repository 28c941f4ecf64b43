package interp

import "encoding/json"

// OutputKind says what an Output holds.
type OutputKind string

// The kinds of output. All but the last have the name of the event that they become.
const (
	Stdout  OutputKind = "stdout"
	Stderr  OutputKind = "stderr"
	Value   OutputKind = "result"
	Display OutputKind = "display"
	Update  OutputKind = "update"
	Clear   OutputKind = "clear"
	Error   OutputKind = "error"
	CommOut OutputKind = "comm"
	// TooLarge stands for a display that was skipped unread.
	TooLarge OutputKind = "too large"
)

// Output is one piece of what a box said. It has been checked for shape, and is not to be trusted.
type Output struct {
	Kind      OutputKind
	Text      string
	Data      Bundle
	Metadata  json.RawMessage
	DisplayID string
	Wait      bool
	Error     *Exception
	Comm      *Comm
	// Held is the size of the frame that Data and Comm point into, and so keep in memory.
	Held int
}

// Bundle holds a value's forms by MIME type, each as valid JSON.
type Bundle = map[string]json.RawMessage

// Exception is an error in a cell.
type Exception struct {
	Name, Value string
	Traceback   []string
}

// Prompt is a request for a line of input.
type Prompt struct {
	Text     string `json:"prompt"`
	Password bool   `json:"password"`
}
