package notebook

import (
	"fmt"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/pyjson"
)

// upgrade rewrites a file of nbformat 2 or 3 as nbformat 4, the way Jupyter does.
func (r *reader) upgrade(file Object) error {
	sheets, ok := file["worksheets"].([]any)
	if !ok {
		return fmt.Errorf(`"worksheets" is %s, and nbformat 3 keeps its cells there`, describe(file["worksheets"]))
	}
	metadata, cells := r.object(file, "metadata"), []any{}
	for i, value := range sheets {
		sheet, _ := value.(Object)
		list, ok := sheet["cells"].([]any)
		if !ok {
			return fmt.Errorf(`worksheet %d has no list of "cells"`, i+1)
		}
		cells = append(cells, list...)
	}
	for _, value := range cells {
		if cell, ok := value.(Object); ok {
			if name := Text(cell, "language"); name != "" && name != language.Default().Jupyter.Name {
				metadata["language_info"] = Object{"name": name}
			}
			upgradeCell(cell)
		}
	}
	file["cells"] = cells
	for _, key := range []string{"worksheets", "orig_nbformat", "orig_nbformat_minor"} {
		delete(file, key)
	}
	delete(metadata, "name")
	return nil
}

func upgradeCell(cell Object) {
	setDefault(cell, "metadata", Object{})
	delete(cell, "rendered")
	delete(cell, "trusted")
	joinOldLines(cell, "source")
	switch Text(cell, "cell_type") {
	case "heading":
		upgradeHeading(cell)
	case "html":
		cell["cell_type"] = Markdown
	case "plaintext":
		cell["cell_type"] = Raw
	case Code:
		if collapsed, ok := cell["collapsed"]; ok && Child(cell, "metadata") != nil {
			Child(cell, "metadata")["collapsed"] = collapsed
		}
		delete(cell, "collapsed")
		delete(cell, "language")
		joinOldLines(cell, "input")
		rename(cell, "input", "source")
		rename(cell, "prompt_number", "execution_count")
		outputs, _ := cell["outputs"].([]any)
		for _, value := range outputs {
			if output, ok := value.(Object); ok {
				upgradeOutput(output)
			}
		}
	}
}

func upgradeHeading(cell Object) {
	level, _ := wholeNumber(cell["level"])
	delete(cell, "level")
	cell["cell_type"] = Markdown
	if text, ok := JoinLines(cell["source"]); ok {
		text = strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", " ")
		cell["source"] = strings.Repeat("#", min(max(level, 1), 6)) + " " + text
	}
}

func upgradeOutput(output Object) {
	for _, key := range []string{"text", "html", "svg", "latex", "javascript", "json"} {
		joinOldLines(output, key)
	}
	switch Text(output, "output_type") {
	case "pyerr":
		output["output_type"] = Error
	case Stream:
		rename(output, "stream", "name")
		setDefault(output, "name", "stdout")
	case "pyout":
		output["output_type"] = ExecuteResult
		rename(output, "prompt_number", "execution_count")
		gatherData(output)
	case DisplayData:
		gatherData(output)
	}
}

// gatherData moves an old output's representations into a MIME bundle.
func gatherData(output Object) {
	setDefault(output, "metadata", Object{})
	data := Object{}
	for key, value := range output {
		if key != "output_type" && key != "execution_count" && key != "metadata" {
			data[key] = value
			delete(output, key)
		}
	}
	for _, names := range [][2]string{
		{"text", "text/plain"}, {"html", "text/html"}, {"latex", "text/latex"}, {"svg", "image/svg+xml"}, {"png", "image/png"},
		{"jpeg", "image/jpeg"}, {"json", "application/json"}, {"javascript", "application/javascript"}, {"pdf", "application/pdf"},
	} {
		old, mime := names[0], names[1]
		rename(data, old, mime)
		rename(Child(output, "metadata"), old, mime)
	}
	if value, err := pyjson.Parse(Text(data, "application/json")); err == nil {
		data["application/json"] = value
	}
	output["data"] = data
}

// joinOldLines joins a list of lines, which the earliest notebooks stored without their endings.
func joinOldLines(o Object, key string) {
	list, _ := o[key].([]any)
	text, ok := JoinLines(list)
	if len(list) == 0 || !ok {
		return
	}
	lines := make([]string, len(list))
	for i := range list {
		lines[i], _ = list[i].(string)
	}
	if !strings.HasSuffix(lines[0], "\n") && !strings.HasSuffix(lines[0], "\r") {
		text = strings.Join(lines, "\n")
	}
	o[key] = text
}

func rename(o Object, from, to string) {
	if value, ok := o[from]; ok {
		o[to] = value
		delete(o, from)
	}
}

func setDefault(o Object, key string, value any) {
	if _, ok := o[key]; !ok {
		o[key] = value
	}
}
