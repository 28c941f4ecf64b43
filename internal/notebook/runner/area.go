package runner

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/notebook"
	"github.com/kern-kernel/kern-kernel/internal/pyjson"
)

// area is the list of outputs under a cell or in an Output widget.
type area struct {
	outputs   []notebook.Object
	stream    *strings.Builder // the text of the last output, if that is a stream that add made
	clearNext bool
}

// display is what all outputs with one display id show. They share these maps, so an update
// costs the same however many there are, and an output that was cleared needs no tracking.
type display struct {
	data, metadata notebook.Object
}

func (a *area) clear(wait bool) {
	a.clearNext = wait
	if !wait {
		a.outputs, a.stream = nil, nil
	}
}

func (a *area) add(output notebook.Object) {
	if a.clearNext {
		a.clear(false)
	}
	a.outputs, a.stream = append(a.outputs, output), nil
}

// write adds text to a stream. Text that follows text of the same stream joins it, as in JupyterLab.
func (a *area) write(name, text string) {
	if a.clearNext || a.stream == nil || a.outputs[len(a.outputs)-1]["name"] != name {
		a.add(notebook.Object{"output_type": notebook.Stream, "name": name})
		a.stream = new(strings.Builder)
	}
	a.stream.WriteString(text)
	a.outputs[len(a.outputs)-1]["text"] = a.stream.String()
}

// set replaces what d shows with the bundle of e.
func (d display) set(e cellrunner.Event) {
	clear(d.data)
	clear(d.metadata)
	for mime, raw := range e.Data {
		value := decode(raw)
		switch text, isText := notebook.JoinLines(value); {
		case notebook.IsJSONType(mime):
			d.data[mime] = value
		case isText:
			d.data[mime] = text
		default:
			d.data[mime] = string(raw) // the format allows only text here
		}
	}
	maps.Copy(d.metadata, decodeObject(e.Metadata))
}

func errorOutput(e *cellrunner.CellError) notebook.Object {
	traceback := make([]any, len(e.Traceback))
	for i, line := range e.Traceback {
		traceback[i] = line
	}
	return notebook.Object{"output_type": notebook.Error, "ename": e.Name, "evalue": e.Value, "traceback": traceback}
}

// decode returns the value of JSON from a box. JSON past pyjson's limits is kept as text, so that
// the notebook can still be saved and read again.
func decode(raw json.RawMessage) any {
	const room = 20 // for the levels of a notebook around the value
	value, err := pyjson.ParseShallow(string(raw), pyjson.MaxDepth-room)
	if err != nil {
		return string(raw)
	}
	return value
}

func decodeObject(raw json.RawMessage) notebook.Object {
	object, _ := decode(raw).(notebook.Object)
	return object
}
