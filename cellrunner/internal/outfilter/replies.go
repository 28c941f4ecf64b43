package outfilter

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"
)

// Payload checks the payload of an execute reply. It keeps the pager's text and a request to exit.
// Others put code into the notebook, which may later run on another kernel, or open an editor.
func (f *Filter) Payload(payload json.RawMessage) json.RawMessage {
	if payload == nil {
		return nil
	}
	defer f.begin()()
	kept := []object{}
	for _, item := range decode[[]any](f, payload) {
		switch entry := as[object](item); entry["source"] {
		case "page":
			kept = append(kept, object{"source": "page", "start": 0, "data": f.nestedBundle(entry)["data"]})
		case "ask_exit":
			kept = append(kept, object{"source": "ask_exit", "keepkernel": as[bool](entry["keepkernel"])})
		default:
			f.drop(droppedPayload)
		}
	}
	return encode(kept)
}

// UserExpressions checks the values of an execute reply's user_expressions.
func (f *Filter) UserExpressions(values json.RawMessage) json.RawMessage {
	if values == nil {
		return nil
	}
	defer f.begin()()
	kept := map[string]object{}
	for name, value := range decode[object](f, values) {
		if entry := as[object](value); entry["status"] == "ok" {
			kept[name] = f.nestedBundle(entry)
			kept[name]["status"] = "ok"
		} else {
			kept[name] = nestedError(entry)
			kept[name]["status"] = "error"
		}
	}
	return encode(kept)
}

var completionType = pattern(`^[a-z ]{1,32}$`)

// Completions checks the matches of a complete reply, and keeps only their types from its metadata.
func (f *Filter) Completions(matches []string, metadata json.RawMessage) ([]string, json.RawMessage) {
	defer f.begin()()
	const typesKey = "_jupyter_types_experimental"
	var types []object
	for _, item := range as[[]any](decode[object](f, metadata)[typesKey]) {
		entry := as[object](item)
		text, kind := as[string](entry["text"]), as[string](entry["type"])
		if !completionType().MatchString(kind) {
			kind = ""
		}
		if !isActive(text) && isScalar(entry["start"]) && isScalar(entry["end"]) {
			types = append(types, object{"text": text, "type": kind, "start": entry["start"], "end": entry["end"]})
		}
	}
	kept := object{}
	if types != nil {
		kept[typesKey] = types
	}
	return slices.DeleteFunc(matches, isActive), encode(kept)
}

func isActive(match string) bool {
	return hasTag(match) || strings.ContainsFunc(match, unicode.IsControl)
}

// History checks the entries of a history reply: a session, a line number, and the input with or without its output.
func (f *Filter) History(entries json.RawMessage) json.RawMessage {
	defer f.begin()()
	kept := []any{}
	for _, item := range decode[[]any](f, entries) {
		entry := as[[]any](item)
		if len(entry) != 3 || !isScalar(entry[0]) || !isScalar(entry[1]) {
			continue
		}
		if pair := as[[]any](entry[2]); len(pair) == 2 {
			entry[2] = []any{Text(as[string](pair[0])), mapStrings(pair[1], Text)}
		} else {
			entry[2] = Text(as[string](entry[2]))
		}
		kept = append(kept, entry)
	}
	return encode(kept)
}

// Indent checks the indent of an is_complete reply, which a console types for its user.
func Indent(indent string) string {
	return indent[:len(indent)-len(strings.TrimLeft(indent, " \t"))]
}

var word = pattern(`^[\w.+-]{0,64}$`)

// Word returns text if it could be a name or a version, and otherwise "".
func Word(text string) string {
	if !word().MatchString(text) {
		return ""
	}
	return text
}
