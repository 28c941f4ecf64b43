package outfilter

import "encoding/json"

// DebugBody checks the body of a debugger's response or event. JupyterLab renders the bundle in one as
// a trusted output, and front ends show all else as text.
func (f *Filter) DebugBody(body json.RawMessage) json.RawMessage {
	defer f.begin()()
	fields := decode[object](f, body)
	if _, isBundle := fields["data"]; isBundle {
		return encode(f.nestedBundle(fields))
	}
	return encode(plainTexts(fields))
}

// plainTexts checks every string in a decoded value.
func plainTexts(value any) any {
	switch value := value.(type) {
	case string:
		return Text(value)
	case []any:
		for i, item := range value {
			value[i] = plainTexts(item)
		}
	case object:
		checked := make(object, len(value))
		for name, item := range value {
			checked[name] = plainTexts(item)
		}
		return checked
	}
	return value
}
