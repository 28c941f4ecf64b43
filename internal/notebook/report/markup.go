package report

import (
	"mime"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/microcosm-cc/bluemonday"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/kern-kernel/kern-kernel/internal/htmltree"
	"github.com/kern-kernel/kern-kernel/internal/markdown"
	"github.com/kern-kernel/kern-kernel/internal/notebook"
)

// markup turns untrusted Markdown and HTML into HTML that is safe inside the page.
type markup struct {
	converter *markdown.Converter
	policy    *bluemonday.Policy
	readFile  func(name string) ([]byte, error)
	embedded  int // the bytes of the pictures that were named, each time that they were
}

// maxEmbedded bounds markup.embedded: a short text can name one large picture many times.
const maxEmbedded = 128 << 20

func newMarkup(readFile func(string) ([]byte, error)) *markup {
	policy := bluemonday.UGCPolicy()
	policy.AllowDataURIImages()
	policy.AllowURLSchemes("attachment")
	policy.AllowElements("kbd", "center", "font")
	policy.AllowAttrs("color").OnElements("font")
	policy.AllowAttrs("align").Matching(bluemonday.CellAlign).OnElements("p", "div", "h1", "h2", "h3")
	policy.AllowAttrs("name").OnElements("a")
	policy.AllowStyling() // classes, for formulas and for an output's own style sheet
	policy.AllowStyles("color", "background-color", "background", "font-weight", "font-style", "font-size", "text-align",
		"text-decoration", "vertical-align", "white-space", "border", "padding", "width").Globally()
	return &markup{converter: markdown.New(), policy: policy, readFile: readFile}
}

func (m *markup) markdown(source string, cell *notebook.Cell) string {
	return m.html(m.converter.UnsafeHTML(source), cell)
}

// styledHTML is html for an output, which keeps its style sheets.
func (m *markup) styledHTML(source string) string {
	clean := m.html(source, nil)
	if clean == "" {
		source = framedHTML(source)
		clean = m.html(source, nil)
	}
	if clean == "" {
		return ""
	}
	if sheet := scopedSheet(source); sheet != "" {
		return "<div>" + sheet + clean + "</div>" // a sheet can style its parent, so that is not the output's own box
	}
	return clean
}

// framedHTML returns what the first frame of source holds, or "". --untrusted puts styled HTML in one.
func framedHTML(source string) string {
	for z := html.NewTokenizer(strings.NewReader(source)); z.Next() != html.ErrorToken; {
		for _, attr := range z.Token().Attr {
			if attr.Key == "srcdoc" {
				return attr.Val
			}
		}
	}
	return ""
}

// html returns source sanitised, or "" if nothing of it is left to see. Parsing the result again
// closes its elements, so that it cannot swallow or leave the part of the page that it is put in.
// Pictures that source names are embedded only if it is the text of a Markdown cell.
func (m *markup) html(source string, cell *notebook.Cell) string {
	if source == "" {
		return ""
	}
	holder := htmltree.Parse(m.policy.Sanitize(source))
	if holder == nil {
		return ""
	}
	visible := false
	for _, node := range slices.Collect(holder.Descendants()) {
		if node.DataAtom == atom.Img {
			m.embed(node, cell)
		}
		visible = visible || node.DataAtom == atom.Img || node.DataAtom == atom.Hr || node.Type == html.TextNode && strings.TrimSpace(node.Data) != ""
	}
	var out strings.Builder
	if !visible || html.Render(&out, holder) != nil {
		return ""
	}
	return out.String()
}

// embed makes img hold its picture, or else replaces it with the picture's name.
func (m *markup) embed(img *html.Node, cell *notebook.Cell) {
	source := ""
	for i, attr := range img.Attr {
		if attr.Key != "src" {
			continue
		}
		source = attr.Val
		img.Attr[i].Val = m.load(source, cell)
		if img.Attr[i].Val != "" {
			return
		}
	}
	img.Type, img.DataAtom, img.Attr, img.Data = html.TextNode, 0, nil, "[picture: "+source+"]"
}

func (m *markup) load(source string, cell *notebook.Cell) (uri string) {
	if strings.HasPrefix(source, "data:") {
		return source
	}
	name, err := url.PathUnescape(source)
	if err != nil || cell == nil || m.embedded > maxEmbedded {
		return ""
	}
	defer func() { m.embedded += len(uri) }()
	if name, ok := strings.CutPrefix(name, "attachment:"); ok {
		_, uri = pictureURI(cell.Attachment(name))
		return uri
	}
	kind := mime.TypeByExtension(path.Ext(name))
	if m.readFile == nil || strings.Contains(name, "//") || !strings.HasPrefix(kind, "image/") {
		return ""
	}
	data, err := m.readFile(name)
	if err != nil {
		return ""
	}
	return dataURI(kind, data)
}
