package outfilter

import (
	"strings"
	"sync"
)

// valueKind says what a model's "value" is to its view.
type valueKind int

const (
	inertValue  valueKind = iota // a colour, a date or a list of numbers
	numberValue                  // a number or a boolean
	typedValue                   // the content of a text box
	labelValue                   // text with formulas
	htmlValue
	mediaValue // a buffer
)

// model is one of ipywidgets' own. The view is fixed with it, since a view decides how the state is read.
type model struct {
	module, name string
	view         string // empty if it has none
	value        valueKind
}

const (
	baseModule     = "@jupyter-widgets/base"
	controlsModule = "@jupyter-widgets/controls"
	outputModule   = "@jupyter-widgets/output"
)

// models has the allowed models by name. Below, each is NAME, or NAME:VIEW if its view has another name.
var models = sync.OnceValue(func() map[string]*model {
	all := map[string]*model{}
	add := func(module string, value valueKind, names string) {
		for entry := range strings.FieldsSeq(names) {
			name, view, differs := strings.Cut(entry, ":")
			if !differs {
				view = name
			}
			if view != "" {
				view += "View"
			}
			all[name+"Model"] = &model{module, name + "Model", view, value}
		}
	}
	add(baseModule, inertValue, "Layout")
	add(outputModule, inertValue, "Output")
	add(controlsModule, inertValue, `Box HBox VBox GridBox Accordion Tab Stack Button FileUpload
		Dropdown RadioButtons Select SelectMultiple SelectionSlider SelectionRangeSlider ToggleButtons
		IntRangeSlider FloatRangeSlider IntsInput FloatsInput ColorPicker ColorsInput
		DatePicker Time Datetime NaiveDatetime:Datetime Link: DirectionalLink:
		ButtonStyle:Style CheckboxStyle:Style DescriptionStyle:Style HTMLStyle:Style HTMLMathStyle:Style LabelStyle:Style
		ProgressStyle:Style SliderStyle:Style TextStyle:Style ToggleButtonStyle:Style ToggleButtonsStyle:Style`)
	add(controlsModule, numberValue, `IntSlider FloatSlider FloatLogSlider IntText FloatText BoundedIntText:IntText
		BoundedFloatText:FloatText IntProgress:Progress FloatProgress:Progress Play Checkbox ToggleButton Valid`)
	add(controlsModule, typedValue, "Text Textarea Password Combobox")
	add(controlsModule, labelValue, "Label TagsInput")
	add(controlsModule, htmlValue, "HTML HTMLMath")
	add(controlsModule, mediaValue, "Image Audio Video")
	return all
})

// viewModule is where the model's view comes from.
func (m *model) viewModule() string {
	if m.view == "StyleView" {
		return baseModule
	}
	return m.module
}

// maxWidgets bounds what a box can make the host remember.
const maxWidgets = 500_000

// Widgets holds the model of each comm that a kernel's filters have let through. The zero value is ready to use.
//
// Only these may be shown or referred to: a front end also knows the models that were saved in the notebook.
// An id keeps its model after it is closed, so that state meant for a text box never reaches an HTML view.
type Widgets struct {
	mu   sync.Mutex
	byID map[string]widget
}

type widget struct {
	model *model
	open  bool
}

// Forget is for when the kernel's comms are gone.
func (w *Widgets) Forget() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.byID = nil
}

// open reports whether id may be opened with that model.
func (w *Widgets) open(id string, m *model) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if earlier, known := w.byID[id]; known && earlier.model != m || !known && len(w.byID) == maxWidgets {
		return false
	}
	if w.byID == nil {
		w.byID = map[string]widget{}
	}
	w.byID[id] = widget{m, true}
	return true
}

func (w *Widgets) close(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if earlier, known := w.byID[id]; known {
		w.byID[id] = widget{earlier.model, false}
	}
}

// modelOf returns nil unless id is open.
func (w *Widgets) modelOf(id string) *model {
	w.mu.Lock()
	defer w.mu.Unlock()
	if found := w.byID[id]; found.open {
		return found.model
	}
	return nil
}
