package runner

import (
	"encoding/base64"
	"maps"
	"slices"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/notebook"
	"github.com/kern-kernel/kern-kernel/internal/pyjson"
)

// widgets plays the browser's part for ipywidgets: it keeps each model's state, and fills Output
// widgets with what they capture.
type widgets struct {
	models map[string]*model
	// capturing holds, by request id, the Output widgets that claim its output. The last one gets it.
	capturing map[string][]*model
	unsynced  map[string]*model // Output widgets that the kernel has not heard the outputs of
}

type model struct {
	id      string
	state   notebook.Object
	buffers map[string]notebook.Object // by path, as JSON
	area    *area                      // nil unless this is an Output widget
	request string                     // whose output it captures now
}

func newWidgets() widgets {
	return widgets{models: map[string]*model{}, capturing: map[string][]*model{}, unsynced: map[string]*model{}}
}

func (w *widgets) handle(comm *cellrunner.Comm) {
	data := decodeObject(comm.Data)
	state := notebook.Child(data, "state")
	m := w.models[comm.ID]
	switch {
	case comm.Kind == cellrunner.CommOpen && state["_model_name"] != nil:
		m = &model{id: comm.ID, state: notebook.Object{}, buffers: map[string]notebook.Object{}}
		if state["_model_name"] == "OutputModel" && state["_model_module"] == "@jupyter-widgets/output" {
			m.area = new(area)
		}
		w.models[comm.ID] = m
	case m == nil:
		return
	case comm.Kind == cellrunner.CommClose:
		w.capture(m, "")
		delete(w.unsynced, m.id)
		return
	case data["method"] != "update":
		return
	}
	maps.Copy(m.state, state)
	paths, _ := data["buffer_paths"].([]any)
	for i, path := range paths[:min(len(paths), len(comm.Buffers))] {
		m.buffers[string(pyjson.Compact(nil, path))] = notebook.Object{
			"path": path, "encoding": "base64", "data": base64.StdEncoding.EncodeToString(comm.Buffers[i]),
		}
	}
	if m.area != nil {
		w.updateOutput(m, state)
	}
}

func (w *widgets) updateOutput(m *model, change notebook.Object) {
	if request, ok := change["msg_id"].(string); ok {
		w.capture(m, request)
	}
	if outputs, ok := change["outputs"].([]any); ok {
		m.area.clear(false)
		for _, value := range outputs {
			if output, ok := value.(notebook.Object); ok {
				m.area.add(output)
			}
		}
	}
}

// capture makes m claim the output of request, or of none.
func (w *widgets) capture(m *model, request string) {
	w.capturing[m.request] = slices.DeleteFunc(w.capturing[m.request], func(other *model) bool { return other == m })
	m.request = request
	if request != "" {
		w.capturing[request] = append(w.capturing[request], m)
	}
}

// captor returns the area of the Output widget that takes the output of request, or nil.
func (w *widgets) captor(request string) *area {
	stack := w.capturing[request]
	if len(stack) == 0 {
		return nil
	}
	m := stack[len(stack)-1]
	w.unsynced[m.id] = m
	return m.area
}

// takeUpdates returns the messages that tell the kernel what its Output widgets now hold.
func (w *widgets) takeUpdates() (updates []cellrunner.Comm) {
	for _, m := range w.unsynced {
		data := notebook.Object{"method": "update", "state": notebook.Object{"outputs": m.outputs()}, "buffer_paths": []any{}}
		updates = append(updates, cellrunner.Comm{Kind: cellrunner.CommMsg, ID: m.id, Data: pyjson.Compact(nil, data), Metadata: []byte("{}")})
	}
	clear(w.unsynced)
	return updates
}

// forgetKernel keeps the state for saving, when the interpreter that had the widgets is gone.
func (w *widgets) forgetKernel() {
	clear(w.capturing)
	clear(w.unsynced)
}

func (m *model) outputs() []any {
	outputs := make([]any, len(m.area.outputs))
	for i, output := range m.area.outputs {
		outputs[i] = output
	}
	return outputs
}

// store puts the state into a notebook's metadata, in place of that of an earlier run.
func (w *widgets) store(metadata notebook.Object) {
	if len(w.models) == 0 {
		return
	}
	states := notebook.Object{}
	for id, m := range w.models {
		if m.area != nil {
			m.state["outputs"] = m.outputs()
		}
		saved := notebook.Object{
			"model_name": m.state["_model_name"], "model_module": m.state["_model_module"],
			"model_module_version": m.state["_model_module_version"], "state": m.state,
		}
		var buffers []any
		for _, path := range slices.Sorted(maps.Keys(m.buffers)) {
			buffers = append(buffers, m.buffers[path])
		}
		if buffers != nil {
			saved["buffers"] = buffers
		}
		states[id] = saved
	}
	metadata["widgets"] = notebook.Object{
		notebook.WidgetStateType: notebook.Object{"state": states, "version_major": pyjson.Int(2), "version_minor": pyjson.Int(0)},
	}
}
