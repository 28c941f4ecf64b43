package outfilter

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Bundle holds a value's forms by MIME type, each as valid JSON.
type Bundle = map[string]json.RawMessage

const (
	plainType    = "text/plain"
	htmlType     = "text/html"
	markdownType = "text/markdown"
	latexType    = "text/latex"
	svgType      = "image/svg+xml"
	jsonType     = "application/json"
	widgetType   = "application/vnd.jupyter.widget-view+json"
)

var (
	pictureTypes = wordSet("image/png image/jpeg image/gif image/webp image/bmp")
	mimeType     = pattern(`^[a-z]{1,16}/[\w.+-]{1,64}$`)
)

// Display checks a bundle and its metadata. A bundle that loses every form says so in its place.
func (f *Filter) Display(data Bundle, metadata json.RawMessage) (Bundle, json.RawMessage) {
	defer f.begin()()
	kept := f.bundle(data)
	return kept, encode(displayMetadata(decode[object](f, metadata), kept))
}

func (f *Filter) bundle(data Bundle) Bundle {
	kept := Bundle{}
	var markup, lost string
	// In this order, the first form to give HTML is the one that front ends would have shown.
	for _, mime := range slices.Backward(slices.SortedFunc(maps.Keys(data), byRank)) {
		form := data[mime]
		var text string
		isText := mime != jsonType && json.Unmarshal(form, &text) == nil
		switch {
		case mime == jsonType:
			kept[mime] = form
		case mime == widgetType:
			f.widgetView(form, kept)
		case isText && pictureTypes()[mime] && isBase64(text):
			kept[mime] = encode(text)
		case isText && mime == plainType:
			if kept[mime] == nil {
				kept[mime] = encode(Text(text))
			}
		case isText && mime == latexType:
			setText(kept, mime, f.latex(text))
		case isText && mime == htmlType:
			markup = f.html(text)
		case isText && mime == markdownType:
			markup = cmp.Or(markup, f.markdown(Text(text), kept))
		case isText && mime == svgType:
			markup = cmp.Or(markup, svgPicture(text))
		default:
			lost = describeType(mime)
		}
	}
	setText(kept, htmlType, markup)
	if _, hasPlain := kept[plainType]; lost != "" && (len(kept) == 0 || len(kept) == 1 && hasPlain) {
		f.drop(lost)
	}
	if len(kept) == 0 && len(data) > 0 {
		kept[plainType] = encode(note("this output"))
	}
	return kept
}

func byRank(a, b string) int {
	rank := []string{svgType, markdownType, htmlType}
	return cmp.Or(slices.Index(rank, a)-slices.Index(rank, b), strings.Compare(a, b))
}

func setText(bundle Bundle, mime, text string) {
	if text != "" {
		bundle[mime] = encode(text)
	}
}

// markdown keeps source if it is plain. Otherwise it returns it as HTML, and keeps it as the plain text.
func (f *Filter) markdown(source string, kept Bundle) (markup string) {
	if !f.afford(2 * len(source)) {
		return ""
	}
	if isPlainMarkdown(source) {
		kept[markdownType] = encode(source)
		return ""
	}
	kept[plainType] = encode(source)
	return f.inlineHTML(f.renderMarkdown(source))
}

// svgPicture returns an img element, where SVG runs and loads nothing. Some front ends would put the
// image/svg+xml form straight into their page.
func svgPicture(source string) string {
	if !strings.Contains(source, "http://www.w3.org/2000/svg") {
		source = strings.Replace(source, "<svg", `<svg xmlns="http://www.w3.org/2000/svg"`, 1)
	}
	return `<img src="data:image/svg+xml;base64,` + base64.StdEncoding.EncodeToString([]byte(source)) + `"/>`
}

func describeType(mime string) string {
	switch {
	case strings.HasSuffix(mime, "/javascript"):
		return droppedScript
	case mimeType().MatchString(mime):
		return "an output of type " + mime
	}
	return "an output of an unknown type"
}

// displayMetadata keeps how pictures and JSON are laid out.
func displayMetadata(metadata object, data Bundle) object {
	kept := layoutMetadata(metadata)
	for mime := range data {
		if own := layoutMetadata(as[object](metadata[mime])); len(own) > 0 {
			kept[mime] = own
		}
	}
	return kept
}

func layoutMetadata(metadata object) object {
	kept := object{}
	for _, name := range []string{"width", "height", "unconfined", "expanded", "needs_background"} {
		value := metadata[name]
		if isScalar(value) && value != nil || value == "light" || value == "dark" {
			kept[name] = value
		}
	}
	return kept
}

// isScalar reports whether a decoded value is a number, a boolean or null.
func isScalar(value any) bool {
	switch value.(type) {
	case nil, bool, json.Number:
		return true
	}
	return false
}

// nestedBundle checks the "data" and "metadata" of an object, and returns a new one with only those.
func (f *Filter) nestedBundle(holder object) object {
	data := Bundle{}
	for mime, form := range as[object](holder["data"]) {
		if mime != jsonType && as[[]any](form) != nil {
			form = joinLines(form)
		}
		data[mime] = encode(form)
	}
	data = f.bundle(data)
	return object{"data": data, "metadata": displayMetadata(as[object](holder["metadata"]), data)}
}

// joinLines reads a text that a notebook may hold as a list of lines.
func joinLines(value any) string {
	var text strings.Builder
	for _, line := range as[[]any](value) {
		text.WriteString(as[string](line))
	}
	return text.String() + as[string](value)
}

// nestedError checks the fields of an exception, and returns a new object with only those.
func nestedError(holder object) object {
	traceback := []string{}
	for _, line := range as[[]any](holder["traceback"]) {
		traceback = append(traceback, ErrorText(as[string](line)))
	}
	return object{"ename": ErrorText(as[string](holder["ename"])), "evalue": ErrorText(as[string](holder["evalue"])), "traceback": traceback}
}
