package outfilter

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
	"pgregory.net/rapid"
)

// pieces are what hostile markup is made of.
var pieces = slices.Concat(strings.Fields(`<script> </script> <style> </style> <svg> </svg> <math> <mtext> <mglyph> <foreignObject> <table> <td>
	<noscript> </noscript> <template> <textarea> </textarea> <xmp> <select> <option> <form> <p> </p> <b> <code> </code> <wbr> <!-- --> <![CDATA[ ]]>
	<img <a <use <link <meta <iframe <input <button <video <base <div > /> " ' = src=/api href=/api xlink:href=/api srcset=/api poster=/api
	onerror=x data-commandlinker-command=x id=x srcdoc=" style="background:url(/api)" style="color:red" src="data:image/png;base64,AA"
	$ $$ \ \\ \( href require hr ef \in cludegraphics {x} &#92; &lt; &amp; ![a](/api) [a](/api) [a]: ] ( * _ | ~~~ @@0@@ kernverbatim0x a`),
	[]string{" ", " ", " ", "\n", "\n\n", "`", "```", "\x00", "\x1b", "\r"})

var markup = rapid.Custom(func(t *rapid.T) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 40).Draw(t, "pieces"), "")
})

var (
	activeElements = strings.Fields("script a link object embed form base iframe meta style foreignobject image animate set textarea noscript template")
	activeTeX      = regexp.MustCompile(`\\(href|require|includegraphics)([^A-Za-z]|$)`)
	loads          = regexp.MustCompile(`(?i)url\s*\(|\\`)
)

// activeIn reads HTML as a browser would, and describes the first thing that could run or load anything.
func activeIn(source string, framed bool) string {
	root, err := html.Parse(strings.NewReader("<body>" + source))
	if err != nil {
		return "" // too deep for this parser
	}
	for node := range root.Descendants() {
		if node.Type == html.TextNode && !framed && !inCode(node) && strings.Contains(source, "$") && activeTeX.MatchString(node.Data) {
			return "TeX " + node.Data
		}
		if node.Type != html.ElementNode || framed && node.Data == "style" && node.Namespace == "" {
			continue
		}
		if content, ours := strings.CutPrefix(attribute(node, "srcdoc"), frameStart); ours && !framed && node.Attr[0] == (html.Attribute{Key: "sandbox"}) {
			return activeIn(content, true)
		}
		if slices.Contains(activeElements, strings.ToLower(node.Data)) || !framed && (node.Namespace != "" || node.Data == "button") {
			return "element " + node.Data
		}
		for _, a := range node.Attr {
			isAddress := slices.Contains([]string{"src", "href", "srcset", "poster", "action", "background", "srcdoc"}, a.Key)
			if strings.HasPrefix(a.Key, "on") || strings.HasPrefix(a.Key, "data-") || !framed && (a.Key == "id" || a.Key == "style" && loads.MatchString(a.Val)) ||
				isAddress && !strings.HasPrefix(a.Val, "data:") && !strings.HasPrefix(a.Val, "#") {
				return "attribute " + a.Key + "=" + a.Val
			}
		}
	}
	return ""
}

func inCode(node *html.Node) bool {
	return slices.ContainsFunc(slices.Collect(node.Ancestors()), func(n *html.Node) bool { return n.Data == "code" || n.Data == "pre" })
}

// checkSource gives source to the filter as every kind of markup, and reads what is left as any front end might.
func checkSource(source string) error {
	var pages []string
	for _, mime := range []string{htmlType, markdownType, latexType, svgType} {
		forms, _ := shown(mime, source)
		pages = append(pages, forms[htmlType], forms[latexType])
		for _, text := range []string{forms[markdownType], forms[latexType]} {
			// Front ends make links of bare addresses, as they do in plain text.
			if !strings.Contains(text, "://") && !strings.Contains(text, "www.") && !strings.Contains(text, "@") {
				pages = append(pages, converter().UnsafeHTML(text))
			}
		}
	}
	f := withWidgets()
	got, _ := f.Comm(Comm{Kind: "msg", ID: "HTML", Data: encode(object{"method": "update", "state": object{"value": source, "description": source}})})
	state := as[object](decode[object](f, got.Data)["state"])
	for _, page := range append(pages, as[string](state["value"]), as[string](state["description"])) {
		if found := activeIn(page, false); found != "" {
			return fmt.Errorf("%s is left in %q", found, page)
		}
	}
	return nil
}

func TestNoMarkupStaysActive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, source := range rapid.SliceOfN(markup, 10, 10).Draw(t, "sources") {
			if err := checkSource(source); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestTheCheckSeesActiveMarkup(t *testing.T) {
	for _, source := range []string{"<script>", "<img src=/api>", "<b onclick=x>", `$\href{a}{b}$`, "<iframe srcdoc=a>", `<b style="background:url(a)">`} {
		if activeIn(source, false) == "" {
			t.Errorf("%s passes for harmless", source)
		}
	}
}

func TestOrdinaryTextIsUnchanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[\pL\pN ,.*_#|$\n]+`).Draw(t, "text")
		for _, mime := range []string{plainType, markdownType, latexType} {
			if forms, notes := shown(mime, text); forms[mime] != text || notes != "" {
				t.Fatalf("%s became %q, %q", mime, forms, notes)
			}
		}
	})
}

func FuzzFilter(f *testing.F) {
	for _, seed := range []string{
		strings.Join(pieces, ""), `<svg><style><img src=x onerror=y></style>`, `<math><mtext><table><mglyph><style><a href=x>`,
		"$\\href{a}{b}$ ![a](b)", `<p style="color:red;background:url(a)">a`, `[{"source":"page","data":{"text/html":["<b>"]}}]`,
		`{"method":"update","buffer_paths":[["value"]],"state":{"outputs":[{"output_type":"error"}],"source":["IPY_MODEL_Text",[]]}}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if err := checkSource(strings.ToValidUTF8(source, "")); err != nil {
			t.Fatal(err)
		}
		filter, data := withWidgets(), json.RawMessage(source)
		results := []json.RawMessage{filter.Payload(data), filter.UserExpressions(data), filter.History(data), filter.DebugBody(data)}
		for _, id := range append(widgetNames, "control") {
			got, _ := filter.Comm(Comm{Kind: "msg", ID: id, Data: data, Buffers: [][]byte{nil}})
			results = append(results, got.Data)
		}
		for _, result := range results {
			if result != nil && !json.Valid(result) {
				t.Fatalf("%q is not JSON", result)
			}
		}
	})
}
