package outfilter

import (
	"encoding/json"
	"slices"
)

// Comm is a message from a kernel to a widget's front end.
type Comm struct {
	// Kind is "open", "msg" or "close".
	Kind, ID, TargetName string
	Data, Metadata       json.RawMessage
	Buffers              [][]byte
}

const widgetTarget = "jupyter.widget"

// commID is narrow because ipywidgets shows its errors, which may quote an id, as HTML.
var commID = pattern(`^[A-Za-z0-9-]{1,64}$`)

// Comm returns the message to send in place of c, if there is one. Only the state of core widgets passes.
func (f *Filter) Comm(c Comm) (Comm, bool) {
	defer f.begin()()
	out := Comm{Kind: c.Kind, ID: c.ID, Data: encode(object{}), Metadata: encode(object{})}
	if c.Kind == "close" {
		f.widgets.close(c.ID)
		return out, true
	}
	data := decode[object](f, c.Data)
	state, method := as[object](data["state"]), data["method"]
	m := f.widgets.modelOf(c.ID)
	var kept object
	switch {
	case c.Kind == "open":
		m = models()[as[string](state["_model_name"])]
		if c.TargetName != widgetTarget || m == nil || state["_model_module"] != m.module || !commID().MatchString(c.ID) ||
			!f.widgets.open(c.ID, m) {
			f.drop(droppedWidget)
			return out, false
		}
		// With another version the front end would ignore the message, and keep a saved model of this id.
		out.TargetName, out.Metadata = widgetTarget, encode(object{"version": "2.1.0"})
		kept = object{}
	case m != nil && (method == "update" || method == "echo_update"):
		kept = object{"method": method}
	case m == nil && method == "update_states":
		out.Data, out.Buffers = f.allStates(data, c.Buffers)
		return out, true
	default:
		return out, false
	}
	kept["state"], kept["buffer_paths"] = f.state(m, state), []any{}
	if buffer, found := mediaBuffer(m, data, c.Buffers, "value"); found {
		kept["buffer_paths"], out.Buffers = []any{[]any{"value"}}, [][]byte{buffer}
	}
	out.Data = encode(kept)
	return out, true
}

// allStates checks the answer that a front end gets when it asks for every widget, as after a reload.
func (f *Filter) allStates(data object, buffers [][]byte) (_ json.RawMessage, keptBuffers [][]byte) {
	states, paths := object{}, []any{}
	for id, entry := range as[object](data["states"]) {
		m := f.widgets.modelOf(id)
		if m == nil || m.value == mediaValue && !f.afford(len(buffers)) {
			continue
		}
		states[id] = object{
			"model_name": m.name, "model_module": m.module, "model_module_version": version(as[object](entry)["model_module_version"]),
			"state": f.state(m, as[object](as[object](entry)["state"])),
		}
		if buffer, found := mediaBuffer(m, data, buffers, id, "state", "value"); found {
			paths, keptBuffers = append(paths, []any{id, "state", "value"}), append(keptBuffers, buffer)
		}
	}
	return encode(object{"method": "update_states", "states": states, "buffer_paths": paths}), keptBuffers
}

// mediaBuffer returns the buffer at path, if m takes one. Any other path could replace what has been checked.
func mediaBuffer(m *model, data object, buffers [][]byte, path ...string) ([]byte, bool) {
	if m.value != mediaValue {
		return nil, false
	}
	paths := as[[]any](data["buffer_paths"])
	for i, sent := range paths[:min(len(paths), len(buffers))] {
		if slices.EqualFunc(as[[]any](sent), path, func(step any, wanted string) bool { return step == wanted }) {
			return buffers[i], true
		}
	}
	return nil, false
}

// widgetView adds to kept the form that shows a widget, if that widget has passed.
func (f *Filter) widgetView(form json.RawMessage, kept Bundle) {
	id := as[string](decode[object](f, form)["model_id"])
	if f.widgets.modelOf(id) == nil {
		f.drop(droppedWidget)
		return
	}
	kept[widgetType] = encode(object{"model_id": id, "version_major": 2, "version_minor": 0})
}
