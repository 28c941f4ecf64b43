package outfilter

import (
	"html"
	"slices"
	"strings"
)

const (
	referencePrefix = "IPY_MODEL_"
	// maxValueDepth is enough for a list of dates.
	maxValueDepth = 3
)

var (
	attributeName = pattern(`^[a-z][a-z_]{0,63}$`)
	moduleVersion = pattern(`^[~^]?[0-9][0-9.]{0,16}$`)
	// mediaFormats lacks "url", and SVG, which would have the page's origin if it were opened in a tab.
	mediaFormats = wordSet("png jpeg jpg gif webp bmp mp3 mpeg wav x-wav ogg flac mp4 webm")
)

// state checks all or part of a model's state.
func (f *Filter) state(m *model, state object) object {
	kept := object{}
	for name, value := range state {
		if strings.HasPrefix(name, "_") && name != "_options_labels" && name != "_titles" {
			continue
		}
		if checked, ok := f.attribute(m, name, value); ok {
			kept[name] = checked
		} else {
			f.drop(droppedState)
		}
	}
	if _, isWhole := state["_model_name"]; isWhole {
		kept["_model_name"], kept["_model_module"], kept["_model_module_version"] = m.name, m.module, version(state["_model_module_version"])
		kept["_view_name"], kept["_view_module"], kept["_view_module_version"] = nil, m.viewModule(), version(state["_view_module_version"])
		if m.view != "" {
			kept["_view_name"] = m.view
		}
	}
	return kept
}

func version(sent any) string {
	if text := as[string](sent); moduleVersion().MatchString(text) {
		return text
	}
	return "*"
}

// attribute names those that hold free text or refer to something. Any other must be inert, because it may
// end up in CSS, or in an error that ipywidgets shows as HTML.
func (f *Filter) attribute(m *model, name string, value any) (_ any, ok bool) {
	switch name {
	case "value":
		return f.value(m, value)
	case "description":
		return f.description(as[string](value)), true
	case "tooltip", "description_tooltip", "tooltips", "placeholder", "titles", "_options_labels", "allowed_tags":
		return mapStrings(value, f.label), true
	case "_titles": // ipywidgets 7
		titles := object{}
		for index, title := range as[object](value) {
			if strings.Trim(index, "0123456789") == "" {
				titles[index] = as[string](title)
			}
		}
		return titles, true
	case "options": // which some versions of Combobox put into HTML, between quotes
		return mapStrings(value, strings.NewReplacer(`"`, "”", "<", "<"+joiner).Replace), true
	case "layout", "style":
		return value, f.referent(value) != nil
	case "children":
		return slices.DeleteFunc(append([]any{}, as[[]any](value)...), func(child any) bool { return f.referent(child) == nil }), true
	case "source", "target":
		return value, f.isLinkable(as[[]any](value))
	case "outputs":
		return f.outputs(as[[]any](value)), true
	case "format":
		if m.value == mediaValue {
			return value, mediaFormats()[as[string](value)]
		}
	}
	return value, attributeName().MatchString(name) && isInertValue(value, maxValueDepth)
}

func (f *Filter) value(m *model, value any) (_ any, ok bool) {
	switch m.value {
	case numberValue:
		return value, isScalar(value)
	case typedValue:
		return as[string](value), true
	case labelValue:
		return mapStrings(value, f.label), true
	case htmlValue:
		return f.html(as[string](value)), true
	case mediaValue:
		return nil, value == nil
	default:
		return value, isInertValue(value, maxValueDepth)
	}
}

// description returns what is harmless as text and as HTML, since a later update can switch between them.
func (f *Filter) description(text string) string {
	if hasTag(text) || html.UnescapeString(text) != text || strings.ContainsRune(text, 0) {
		text = f.inlineHTML(text)
	}
	return f.label(text)
}

// referent returns the model that value refers to, or nil.
func (f *Filter) referent(value any) *model {
	id, isReference := strings.CutPrefix(as[string](value), referencePrefix)
	if !isReference {
		return nil
	}
	return f.widgets.modelOf(id)
}

// isLinkable checks one end of a link. A link copies state inside the browser, so it may carry only numbers.
func (f *Filter) isLinkable(end []any) bool {
	if len(end) != 2 {
		return false
	}
	m := f.referent(end[0])
	return m != nil && (end[1] == "value" && m.value == numberValue || end[1] == "index" || end[1] == "selected_index")
}

// outputs checks the content of an Output widget.
func (f *Filter) outputs(outputs []any) []any {
	kept := []any{}
	for _, item := range outputs {
		output := as[object](item)
		var checked object
		switch output["output_type"] {
		case "stream":
			checked = object{"name": "stdout", "text": Text(joinLines(output["text"]))}
			if output["name"] == "stderr" {
				checked["name"] = "stderr"
			}
		case "error":
			checked = nestedError(output)
		case "display_data":
			checked = f.nestedBundle(output)
		case "execute_result":
			checked = f.nestedBundle(output)
			checked["execution_count"] = nil
		default:
			continue
		}
		checked["output_type"] = output["output_type"]
		kept = append(kept, checked)
	}
	return kept
}

// mapStrings applies check to a string or to a list of strings. Any other value gives nil.
func mapStrings(value any, check func(string) string) any {
	switch value := value.(type) {
	case string:
		return check(value)
	case []any:
		checked := make([]string, len(value))
		for i, item := range value {
			checked[i] = check(as[string](item))
		}
		return checked
	}
	return nil
}

func isInertValue(value any, depth int) bool {
	switch value := value.(type) {
	case string:
		return isInert(value) && !strings.HasPrefix(value, referencePrefix)
	case []any:
		return depth > 0 && !slices.ContainsFunc(value, func(item any) bool { return !isInertValue(item, depth-1) })
	case object:
		for name, item := range value {
			if depth == 0 || !attributeName().MatchString(name) || !isInertValue(item, depth-1) {
				return false
			}
		}
	}
	return true
}
