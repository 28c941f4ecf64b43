package outfilter

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
)

// shown returns the forms that are left of one text, and the notes.
func shown(mime, source string) (forms map[string]string, notes string) {
	f := New(new(Widgets))
	data, _ := f.Display(Bundle{mime: encode(source)}, nil)
	forms = map[string]string{}
	for mime, form := range data {
		forms[mime] = decode[string](f, form)
	}
	return forms, f.Notes()
}

func wantIn(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in %.1000q", phrase, text)
		}
	}
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %.1000q\nwant %.1000q", got, want)
	}
}

func TestWhatIsLeftOfAForm(t *testing.T) {
	const nothing = "[kern-kernel: --untrusted dropped this output.]"
	const table = `<table border="1" class="dataframe"><tbody><tr style="text-align: right"><td>1</td></tr></tbody></table>`
	for _, c := range []struct{ mime, source, keptAs, want, note string }{
		{htmlType, "<style scoped>.dataframe thead th { text-align: right; }</style>" + table, htmlType, table, ""},
		{htmlType, `<b onclick="x()" id="a" class="b" data-commandlinker-command="c">text`, htmlType, "<b>text</b>", "a script"},
		{htmlType, `<a href="https://example.org/a">here</a><a href="/api/x">API</a>`, htmlType, "<span>here (https://example.org/a)</span><span>API</span>", ""},
		{htmlType, `<p style="position:fixed;color:red;background:url(/api)">a<img src="/api/x">`, htmlType, `<p style="color: red">a</p>`, "fetched"},
		{htmlType, `$\hr<wbr>e<!-- -->f{a}{b}$ <code>\n</code>`, htmlType, "$\\\u2060href{a}{b}$ <code>\\n</code>", "TeX"},
		{htmlType, `C:\Users`, htmlType, `C:\Users`, ""},
		{htmlType, `<div id="plot"></div><script>draw()</script>`, plainType, nothing, "a script"},
		{markdownType, "# Title\n| a |\n|-|\n| $\\frac{a_1}{b_2}$ |", markdownType, "# Title\n| a |\n|-|\n| $\\frac{a_1}{b_2}$ |", ""},
		{markdownType, "*a* $x_1<y_1$ ![](/api/x)", htmlType, "<p><em>a</em> $x_1&lt;y_1$ </p>\n", "fetched"},
		{markdownType, "```mermaid\ngraph\n```", htmlType, "<pre><code>graph\n</code></pre>\n", ""},
		{markdownType, "$ &#92;href{a}{b} $", htmlType, "<p>$ \\\u2060href{a}{b} $</p>\n", "TeX"},
		{latexType, `$\begin{matrix}a\\b\\\alpha\end{matrix} x<y$`, latexType, `$\begin{matrix}a\\ b\\\alpha\end{matrix} x< y$`, ""},
		{latexType, `$\require{html}\\\href{a}{b}$`, latexType, "$\\\u2060require{html}\\\\\\\u2060href{a}{b}$", "TeX"},
		{svgType, "<svg xmlns='http://www.w3.org/2000/svg'/>", htmlType, `<img src="data:image/svg+xml;base64,PHN2ZyB4bWxucz0naHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmcnLz4="/>`, ""},
		{"image/png", "AAAA\n", "image/png", "AAAA\n", ""},
		{"image/png", `" onerror="x()`, plainType, nothing, "image/png"},
		{"application/pdf", "AAAA", plainType, nothing, "application/pdf"},
		{"application/vnd.plotly.v1+json", "", plainType, nothing, "plotly"},
		{"<b>", "", plainType, nothing, "an unknown type"},
		{plainType, "\x1b[1ma\x1b]8;;https://example.org\x1b\\b\x1b[6n", plainType, "\x1b[1mab", ""},
	} {
		forms, notes := shown(c.mime, c.source)
		wantText(t, forms[c.keptAs], c.want)
		if _, stays := forms[c.mime]; stays && c.keptAs != c.mime || (notes == "") != (c.note == "") || !strings.Contains(notes, c.note) {
			t.Errorf("%q gave %q and the notes %q", c.source, forms, notes)
		}
	}
}

func TestOtherHTMLGoesInAFrame(t *testing.T) {
	forms, _ := shown(htmlType, `<style>#a { color: red }</style><p id="a">text</p><svg viewBox="0 0 1 1"><circle r="1"/></svg>`)
	wantIn(t, forms[htmlType], `<iframe sandbox="" `, "default-src &#39;none&#39;", "#a { color: red }", "circle r=")
	again, notes := shown(htmlType, forms[htmlType])
	wantText(t, again[htmlType]+notes, forms[htmlType])
}

func TestCostlyMarkupIsRefused(t *testing.T) {
	testenv.Slow(t)
	var attributes strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&attributes, " a%d", i)
	}
	for _, c := range [][2]string{
		{htmlType, strings.Repeat("<div>", 100_000) + "a"},
		{htmlType, strings.Repeat("<p>a", 1_000_000)},
		{htmlType, "<b" + attributes.String() + ">a"},
		{htmlType, `<p><b title="` + strings.Repeat("a", 1<<20) + `">` + strings.Repeat("<p>a", 10_000)},
		{markdownType, strings.Repeat("[a](", 30_000)},
	} {
		forms, notes := shown(c[0], c[1])
		wantText(t, forms[htmlType], "")
		wantIn(t, notes, "too large or too deep")
	}
}

func TestLargeOrdinaryMarkupPasses(t *testing.T) {
	row := "<tr>" + strings.Repeat("<td>1.25</td>\n", 10) + "</tr>"
	forms, notes := shown(htmlType, "<table>"+strings.Repeat(row, 2000)+"</table>")
	wantText(t, fmt.Sprint(strings.Count(forms[htmlType], "<td>"), notes), "20000")
	forms, notes = shown(markdownType, strings.Repeat("Some words of prose, as a report has them, and [a link](b).\n", 500))
	wantText(t, fmt.Sprint(strings.Count(forms[htmlType], "<span>"), notes), "500")
}

func TestMetadataKeepsOnlyLayout(t *testing.T) {
	_, metadata := New(new(Widgets)).Display(Bundle{"image/png": encode("")},
		json.RawMessage(`{"isolated": true, "needs_background": "light", "image/png": {"width": 5, "height": "1\" onload=\"x"}}`))
	wantText(t, string(metadata), `{"image/png":{"width":5},"needs_background":"light"}`)
}

func TestTracebacksCannotMakeLinks(t *testing.T) {
	for _, usual := range []string{
		"\x1b[36mFile \x1b[39m\x1b[32m/usr/lib/a.py:3\x1b[39m, in \x1b[36mload\x1b[39m(path)\n", "Cell In[1], line 2\n", `  File "a.py", line 1, in <module>`,
	} {
		wantText(t, ErrorText(usual), usual)
	}
	wantText(t, ErrorText("Fi\x1b[41mle x' onclick='y:1"), "F\u2060ile x' onclick='y:1")
	wantText(t, ErrorText("'><img> Cell In[1], line 1"), "'><img> C\u2060ell In[1], line 1")
	wantText(t, ErrorText("<\x1b[41ma href=''> <A\thref"), "<\u2060\x1b[41ma href=''> <\u2060A\thref")
}

func TestASequenceCannotHideBetweenPieces(t *testing.T) {
	f := New(new(Widgets))
	wantText(t, f.Stream("stdout", "a\x1b")+f.Stream("stderr", "b")+f.Stream("stdout", "]52;c;AAAA\ac"), "abc")
}

func TestReplies(t *testing.T) {
	f := New(new(Widgets))
	matches, metadata := f.Completions([]string{"a", "<img>", "\x1b[2J"},
		json.RawMessage(`{"other": 1, "_jupyter_types_experimental": [{"text": "a", "type": "<b>", "start": 0, "end": 1, "signature": "<b>"}]}`))
	wantText(t, fmt.Sprint(matches, string(metadata)), `[a]{"_jupyter_types_experimental":[{"end":1,"start":0,"text":"a","type":""}]}`)
	wantText(t, string(f.Payload(json.RawMessage(`[{"source": "set_next_input"}, {"source": []}, {"source": "ask_exit"}]`))),
		`[{"keepkernel":false,"source":"ask_exit"}]`)
	wantText(t, string(f.History(json.RawMessage(`[[0, 1, "a\u0007"], [0, 2, ["b", null]], ["<b>", 3, ""]]`))), `[[0,1,"a"],[0,2,["b",null]]]`)
	wantText(t, Word("3.14.0rc1")+Word("<b>"), "3.14.0rc1")
	wantText(t, Indent("  evil()\n"), "  ")
}

func openWidget(f *Filter, id, name string) bool {
	module := controlsModule
	if m := models()[name]; m != nil {
		module = m.module
	}
	_, ok := f.Comm(Comm{Kind: "open", ID: id, TargetName: widgetTarget, Data: encode(object{"state": object{"_model_name": name, "_model_module": module}})})
	return ok
}

// withWidgets returns a filter that knows one widget of each of these models, by its name.
func withWidgets() *Filter {
	f := New(new(Widgets))
	for _, name := range widgetNames {
		openWidget(f, name, name+"Model")
	}
	return f
}

var widgetNames = []string{"HTML", "Text", "Label", "IntSlider", "Image", "Output", "VBox", "Link", "Layout"}

func TestWidgetUpdates(t *testing.T) {
	for _, c := range [][3]string{
		{"IntSlider", `{"value": 12345678901234567890, "description": "R&D < 5", "layout": "IPY_MODEL_Layout"}`, `{"description":"R&D < 5","layout":"IPY_MODEL_Layout","value":12345678901234567890}`},
		{"IntSlider", `{"value": "<img>", "readout_format": "<img>", "_view_name": "HTMLView", "_esm": "x", "layout": "IPY_MODEL_saved"}`, `{}`},
		{"IntSlider", `{"description": "<img src=x>$&#92;href$"}`, "{\"description\":\"$\\\\\u2060href$\"}"},
		{"Text", `{"value": "<script>"}`, `{"value":"<script>"}`},
		{"HTML", `{"value": "<i onclick=x>a"}`, `{"value":"<i>a</i>"}`},
		{"HTML", `{"value": ["<script>"]}`, `{"value":""}`},
		{"Image", `{"format": "url", "value": "/api"}`, `{}`},
		{"Image", `{"format": "svg+xml"}`, `{}`},
		{"Layout", `{"width": "calc(var(--a) + 1px)", "background": "URL(/api)", "border": "u\\72l(a)"}`, `{"width":"calc(var(--a) + 1px)"}`},
		{"VBox", `{"children": ["IPY_MODEL_Text", "IPY_MODEL_saved"]}`, `{"children":["IPY_MODEL_Text"]}`},
		{"Link", `{"source": ["IPY_MODEL_Text", "value"], "target": ["IPY_MODEL_IntSlider", "value"]}`, `{"target":["IPY_MODEL_IntSlider","value"]}`},
		{
			"Output", `{"outputs": [{"output_type": "display_data", "data": {"text/html": ["<b>a", "<script>"], "application/javascript": "x"}}]}`,
			`{"outputs":[{"data":{"text/html":"<b>a</b>"},"metadata":{},"output_type":"display_data"}]}`,
		},
	} {
		got, _ := withWidgets().Comm(Comm{Kind: "msg", ID: c[0], Data: json.RawMessage(`{"method": "update", "state": ` + c[1] + `}`)})
		wantText(t, string(got.Data), `{"buffer_paths":[],"method":"update","state":`+c[2]+`}`)
	}
}

func TestOnlyMediaTakeABuffer(t *testing.T) {
	buffers := [][]byte{[]byte("url"), []byte("picture")}
	for id, want := range map[string]string{"Image": `["picture"]`, "HTML": `[]`} {
		got, _ := withWidgets().Comm(Comm{Kind: "msg", ID: id, Buffers: buffers, Data: json.RawMessage(`{"method": "update", "buffer_paths": [["format"], ["value"]]}`)})
		wantText(t, fmt.Sprintf("%q", got.Buffers), want)
	}
}

func TestAWidgetKeepsItsModel(t *testing.T) {
	f := withWidgets()
	f.Comm(Comm{Kind: "close", ID: "Text"})
	if openWidget(f, "Text", "HTMLModel") || openWidget(f, "new", "AnyModel") || openWidget(f, "<b>", "TextModel") {
		t.Error("a widget was opened")
	}
	for _, id := range []string{"Text", "saved"} {
		data, _ := f.Display(Bundle{widgetType: encode(object{"model_id": id})}, nil)
		if _, sent := f.Comm(Comm{Kind: "msg", ID: id, Data: encode(object{"method": "update"})}); sent || data[widgetType] != nil {
			t.Errorf("%s is not open, and was used", id)
		}
	}
	got, _ := f.Comm(Comm{Kind: "msg", ID: "control", Data: json.RawMessage(`{"method": "update_states", "states": {"saved": {},
		"Label": {"model_name": "HTMLModel", "state": {"_model_name": "HTMLModel", "_view_name": "HTMLView", "_view_module": "anywidget"}}}}`)})
	wantIn(t, string(got.Data), `"model_name":"LabelModel"`, `"_view_name":"LabelView"`)
	if text := string(got.Data); strings.Contains(text, "HTML") || strings.Contains(text, "saved") || strings.Contains(text, "anywidget") {
		t.Error(text)
	}
}
