package notebook

import (
	"maps"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/pyjson"
)

// Marshal returns the notebook's file, byte for byte as Jupyter would lay it out.
func (nb *Notebook) Marshal() []byte {
	cells := make([]any, len(nb.Cells))
	for i, cell := range nb.Cells {
		cells[i] = cell.fileForm()
	}
	file := Object{"cells": cells, "metadata": nb.Metadata, "nbformat": pyjson.Int(4), "nbformat_minor": pyjson.Int(nb.minor)}
	maps.Copy(file, nb.extra)
	return append(pyjson.Indent(nil, file), '\n')
}

func (c *Cell) fileForm() Object {
	cell := Object{"cell_type": c.Type, "metadata": c.Metadata}
	maps.Copy(cell, c.extra)
	if c.ID != "" {
		cell["id"] = c.ID
	}
	if knownCellType(c.Type) {
		cell["source"] = pyjson.Lines(c.Source)
	}
	if attachments := maps.Clone(Child(cell, "attachments")); attachments != nil {
		for name := range attachments {
			attachments[name] = splitBundle(Child(attachments, name))
		}
		cell["attachments"] = attachments
	}
	if c.Type == Code {
		outputs := make([]any, len(c.Outputs))
		for i, output := range c.Outputs {
			outputs[i] = splitOutput(output)
		}
		cell["outputs"], cell["execution_count"] = outputs, c.Count
	}
	return cell
}

func splitOutput(output Object) Object {
	output = maps.Clone(output)
	switch Text(output, "output_type") {
	case Stream:
		output["text"] = pyjson.Lines(Text(output, "text"))
	case DisplayData, ExecuteResult:
		output["data"] = splitBundle(Child(output, "data"))
	}
	return output
}

func splitBundle(bundle Object) Object {
	bundle = maps.Clone(bundle)
	for mime, value := range bundle {
		text, ok := value.(string)
		if ok && (strings.HasPrefix(mime, "text/") || mime == "application/javascript" || mime == "image/svg+xml") {
			bundle[mime] = pyjson.Lines(text)
		}
	}
	return bundle
}
