package notebook

import (
	"maps"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/pyjson"
)

// This file brings each part of a notebook into line with the format's schema. A fault that leaves
// in doubt what should run is an error. Any other is repaired, with a note.

func knownCellType(name string) bool { return name == Code || name == Markdown || name == Raw }

func (r *reader) cell(value any) (*Cell, error) {
	fields, ok := value.(Object)
	if !ok {
		return nil, r.errorf("it is %s, not an object", describe(value))
	}
	if Text(fields, "cell_type") == "heading" {
		r.notef("turned a heading cell into Markdown")
		upgradeHeading(fields)
	}
	cell := &Cell{Type: Text(fields, "cell_type"), ID: Text(fields, "id"), Metadata: r.object(fields, "metadata"), extra: fields}
	if name := strings.ToLower(strings.TrimSpace(cell.Type)); name != cell.Type && knownCellType(name) {
		r.notef("read the cell_type %q as %q", cell.Type, name)
		cell.Type = name
	}
	if !knownCellType(cell.Type) && (cell.Type == "" || r.minor <= currentMinor) {
		return nil, r.errorf(`"cell_type" is %s; it must be code, markdown or raw`, describe(fields["cell_type"]))
	}
	r.repairCellMetadata(cell)
	for _, key := range []string{"cell_type", "id", "metadata"} {
		delete(fields, key)
	}
	r.repairAttachments(cell)
	if !knownCellType(cell.Type) {
		return cell, nil
	}
	if err := r.source(cell); err != nil {
		return nil, err
	}
	r.results(cell)
	return cell, nil
}

func (r *reader) source(cell *Cell) error {
	value := cell.extra["source"]
	delete(cell.extra, "source")
	text, ok := JoinLines(value)
	switch {
	case ok:
		cell.Source = text
	case value != nil:
		return r.errorf(`"source" is %s; it must be text or a list of lines of text`, describe(value))
	case cell.Type == Code:
		return r.errorf(`a code cell needs a "source", and this one has none`)
	default:
		r.notef(`"source" is missing; read as empty`)
	}
	return nil
}

// results moves the execution count and the outputs into a code cell, and out of any other.
func (r *reader) results(cell *Cell) {
	count, outputs := cell.extra["execution_count"], cell.extra["outputs"]
	delete(cell.extra, "execution_count")
	delete(cell.extra, "outputs")
	list, isList := outputs.([]any)
	if cell.Type != Code {
		if count != nil || outputs != nil {
			r.notef("dropped the outputs and count of a %s cell", cell.Type)
		}
		return
	}
	cell.Count = r.count(count)
	if !isList {
		r.notef(`"outputs" is %s; read as empty`, describe(outputs))
	}
	for _, value := range list {
		if output, _ := value.(Object); r.repairOutput(output) {
			cell.Outputs = append(cell.Outputs, output)
		} else {
			r.notef(`dropped an output whose "output_type" is %s`, describe(output["output_type"]))
		}
	}
}

func (r *reader) count(value any) any {
	if n, ok := wholeNumber(value); ok {
		return pyjson.Int(n)
	}
	if value != nil {
		r.notef(`"execution_count" is %s; cleared it`, describe(value))
	}
	return nil
}

// repairOutput reports whether the output can be kept.
func (r *reader) repairOutput(output Object) bool {
	switch kind := Text(output, "output_type"); kind {
	case Stream:
		r.text(output, "name", "stdout")
		r.text(output, "text", "")
	case Error:
		r.text(output, "ename", "")
		r.text(output, "evalue", "")
		lines, isList := output["traceback"].([]any)
		if _, allText := JoinLines(lines); !isList || !allText {
			r.text(output, "traceback", "")
			output["traceback"] = []any{output["traceback"]}
		}
	case ExecuteResult, DisplayData:
		if kind == ExecuteResult {
			output["execution_count"] = r.count(output["execution_count"])
		}
		r.object(output, "metadata")
		r.repairBundle(r.object(output, "data"))
	default:
		return kind != "" && r.minor > currentMinor
	}
	return true
}

func (r *reader) repairBundle(bundle Object) {
	for _, mime := range slices.Sorted(maps.Keys(bundle)) {
		if !IsJSONType(mime) {
			r.text(bundle, mime, "")
		}
	}
}

func (r *reader) repairAttachments(cell *Cell) {
	if _, ok := cell.extra["attachments"]; !ok {
		return
	}
	attachments := r.object(cell.extra, "attachments")
	for _, name := range slices.Sorted(maps.Keys(attachments)) {
		r.repairBundle(r.object(attachments, name))
	}
	// Changing a cell's type in some editors leaves an empty set behind, which the schema forbids.
	if cell.Type == Code && len(attachments) == 0 {
		delete(cell.extra, "attachments")
	}
}

func (r *reader) repairMetadata(metadata Object) {
	r.expect(metadata, "kernelspec", is[Object])
	r.expect(metadata, "language_info", is[Object])
	r.expect(metadata, "title", is[string])
	r.expect(metadata, "authors", is[[]any])
	if spec := Child(metadata, "kernelspec"); spec != nil {
		r.text(spec, "name", Text(spec, "language"))
		r.text(spec, "display_name", Text(spec, "name"))
	}
	if info := Child(metadata, "language_info"); info != nil {
		r.text(info, "name", "")
	}
	// Like "trusted" below, these describe one reading of the file, and Jupyter never saves them.
	for _, key := range []string{"orig_nbformat", "orig_nbformat_minor", "signature"} {
		delete(metadata, key)
	}
}

func (r *reader) repairCellMetadata(cell *Cell) {
	metadata := cell.Metadata
	delete(metadata, "trusted")
	r.repairTags(metadata)
	r.expect(metadata, "jupyter", is[Object])
	r.expect(metadata, "name", func(v any) bool { return is[string](v) && v != "" })
	switch cell.Type {
	case Raw:
		r.expect(metadata, "format", is[string])
	case Code:
		r.expect(metadata, "execution", is[Object])
		r.expect(metadata, "collapsed", is[bool])
		r.expect(metadata, "scrolled", func(v any) bool { return is[bool](v) || v == "auto" })
	}
}

// repairTags makes the tags a list of distinct names. They decide what runs, so a tag that was
// typed as plain text, or with others between commas, still counts.
func (r *reader) repairTags(metadata Object) {
	value, ok := metadata["tags"]
	if !ok {
		return
	}
	given, isList := value.([]any)
	if !isList {
		given = []any{value}
	}
	tags, seen, changed := []any{}, map[string]bool{"": true}, !isList
	for _, item := range given {
		text, isText := item.(string)
		if !isText && item != nil {
			text = string(pyjson.Compact(nil, item))
		}
		for tag := range strings.SplitSeq(text, ",") {
			tag = strings.TrimSpace(tag)
			changed = changed || !isText || tag != text || seen[tag]
			if !seen[tag] {
				tags, seen[tag] = append(tags, tag), true
			}
		}
	}
	if changed {
		r.notef("read the tags as %.80s", pyjson.Compact(nil, tags))
	}
	metadata["tags"] = tags
}

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

// expect drops an optional field whose value the schema forbids.
func (r *reader) expect(o Object, key string, valid func(any) bool) {
	if value, ok := o[key]; ok && !valid(value) {
		r.notef("dropped the metadata %q, which cannot be %.40s", key, pyjson.Compact(nil, value))
		delete(o, key)
	}
}

// object makes sure that o[key] is an object, and returns it.
func (r *reader) object(o Object, key string) Object {
	if !is[Object](o[key]) {
		r.notef("%q is %s; read as empty", key, describe(o[key]))
		o[key] = Object{}
	}
	return Child(o, key)
}

// text makes sure that o[key] is one string.
func (r *reader) text(o Object, key, ifMissing string) {
	text, ok := JoinLines(o[key])
	if !ok {
		text = ifMissing
		if o[key] != nil {
			text = string(pyjson.Compact(nil, o[key]))
		}
		r.notef("%q is %s; read as %.40q", key, describe(o[key]), text)
	}
	o[key] = text
}

// JoinLines reads text that is stored whole or as a list of lines.
func JoinLines(value any) (string, bool) {
	lines, ok := value.([]any)
	if !ok {
		text, ok := value.(string)
		return text, ok
	}
	var text strings.Builder
	for _, item := range lines {
		line, ok := item.(string)
		if !ok {
			return "", false
		}
		text.WriteString(line)
	}
	return text.String(), true
}
