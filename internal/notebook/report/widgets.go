package report

import (
	"fmt"
	"html"
	"strconv"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/notebook"
	"github.com/kern-kernel/kern-kernel/internal/pyjson"
)

// widget shows a widget as it was when the run ended, and reports whether its state is known. A cell
// shows each widget once, which ends any cycle.
func (p *page) widget(id string) bool {
	state := notebook.Child(notebook.Child(p.widgets, id), "state")
	if p.shown[id] || state == nil {
		return p.shown[id]
	}
	p.shown[id] = true
	model := notebook.Text(state, "_model_name")
	outputs, isOutput := state["outputs"].([]any)
	_, isLayout := state["children"]
	switch {
	case isOutput:
		for _, value := range outputs {
			output, _ := value.(notebook.Object)
			p.output(output)
		}
	case isLayout:
		class := "widgets"
		if model == "HBoxModel" {
			class += " row"
		}
		fmt.Fprintf(p, `<div class="%s">`, class)
		for _, child := range texts(state["children"]) {
			p.widget(strings.TrimPrefix(child, "IPY_MODEL_"))
		}
		p.WriteString("</div>")
	case strings.HasSuffix(model, "ProgressModel"):
		low := number(state["min"])
		fmt.Fprintf(p, `<div class="output">%s <progress class="%s" value="%g" max="%g"></progress></div>`,
			html.EscapeString(notebook.Text(state, "description")), html.EscapeString(notebook.Text(state, "bar_style")),
			number(state["value"])-low, number(state["max"])-low)
	case model == "HTMLModel":
		fmt.Fprintf(p, `<div class="output rich">%s</div>`, p.markup.html(notebook.Text(state, "value"), nil))
	case model == "LabelModel":
		fmt.Fprintf(p, `<div class="output">%s</div>`, html.EscapeString(notebook.Text(state, "value")))
	default:
		p.needsJupyterLab(describeControl(state))
	}
	return true
}

func (p *page) needsJupyterLab(widget string) {
	fmt.Fprintf(p, `<div class="output">%s <span class="absent">This widget needs JupyterLab.</span></div>`, html.EscapeString(widget))
}

// describeControl gives the label and value of a slider, a text box and their like.
func describeControl(state notebook.Object) string {
	value := state["value"]
	if index, err := strconv.Atoi(fmt.Sprint(state["index"])); err == nil {
		if labels := texts(state["_options_labels"]); uint(index) < uint(len(labels)) {
			value = labels[index]
		}
	}
	text, isText := value.(string)
	if notebook.Text(state, "_model_name") == "PasswordModel" {
		text = ""
	} else if value != nil && !isText {
		text = string(pyjson.Compact(nil, value))
	}
	return strings.TrimSpace(notebook.Text(state, "description") + " " + text)
}

// number returns a JSON number, or zero.
func number(value any) float64 {
	n, _ := strconv.ParseFloat(fmt.Sprint(value), 64)
	return n
}
