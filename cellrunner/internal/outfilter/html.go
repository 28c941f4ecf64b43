package outfilter

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/kern-kernel/kern-kernel/internal/htmltree"
)

const (
	// nodeWork is the work for a tag, a node or an attribute.
	nodeWork = 64
	// maxAttributes bounds one tag, since the parser compares the attributes of tags with each other.
	maxAttributes = 64
	// maxStyle bounds a style attribute.
	maxStyle = 4096

	// frameStart begins a frame's document. The frame runs no script, since one could navigate it to any address.
	frameStart = `<!doctype html><meta http-equiv="Content-Security-Policy" content="default-src 'none'; ` +
		`style-src 'unsafe-inline'; img-src data:; media-src data:; font-src data:; form-action 'none'; base-uri 'none'">` +
		`<body style="margin:4px;font:14px sans-serif;color:#000;background:#fff">`
)

// tableStyle matches the style sheets of pandas and polars, whose tables read well without them.
var tableStyle = pattern(`^\s*(\.dataframe[^{}]*\{[^{}]*\}\s*)*$`)

// document is parsed HTML, and what a walk through it has found.
type document struct {
	root       *html.Node
	styles     string
	needsFrame bool
	visible    bool
	height     int // a guess, in pixels: without script, a frame cannot fit itself to its content
}

// html returns source as HTML for a front end's page, or "" if nothing of it is left to see.
func (f *Filter) html(source string) string {
	doc := f.parse(source)
	switch {
	case doc == nil || !doc.visible && !doc.needsFrame:
		return ""
	case doc.needsFrame || doc.styles != "" && doc.visible:
		return frame(doc)
	}
	return f.prose(doc)
}

// inlineHTML is html for a place that has no room for a frame.
func (f *Filter) inlineHTML(source string) string {
	doc := f.parse(source)
	if doc == nil {
		return ""
	}
	return f.prose(doc)
}

// prose parses what the sanitiser left once more. That closes its elements, and joins the pieces of text
// that a typesetter would read as one.
func (f *Filter) prose(doc *document) string {
	root := f.parseTree(pagePolicy().Sanitize(render(doc.root)))
	if root == nil {
		return ""
	}
	hasMath := false
	for node := range root.Descendants() {
		hasMath = hasMath || node.Type == html.TextNode && mathStart().MatchString(node.Data)
	}
	if hasMath {
		f.checkFormulas(root)
	}
	return render(root)
}

func (f *Filter) checkFormulas(parent *html.Node) {
	for node := range parent.ChildNodes() {
		if node.Type == html.TextNode {
			node.Data = f.tex(node.Data)
		} else if node.DataAtom != atom.Code && node.DataAtom != atom.Pre { // which typesetters skip
			f.checkFormulas(node)
		}
	}
}

func frame(doc *document) string {
	content := frameStart
	if doc.styles != "" {
		content += "<style>" + strings.ReplaceAll(doc.styles, "<", `\3c `) + "</style>"
	}
	content += framePolicy().Sanitize(render(doc.root))
	return fmt.Sprintf(`<iframe sandbox="" referrerpolicy="no-referrer" title="HTML output" `+
		`style="width:100%%;height:%dpx;border:0;resize:vertical" srcdoc="%s"></iframe>`, min(48+doc.height, 600), html.EscapeString(content))
}

func render(root *html.Node) string {
	var out strings.Builder
	for node := range root.ChildNodes() {
		if html.Render(&out, node) != nil {
			return ""
		}
	}
	return out.String()
}

// parse returns nil for HTML that is too much work. It prepares for the sanitiser, which has the last word.
func (f *Filter) parse(source string) *document {
	root := f.parseTree(source)
	// An Output widget sends its frames back, and some libraries make one of their own.
	if root != nil && root.FirstChild != nil && root.FirstChild == root.LastChild && root.FirstChild.DataAtom == atom.Iframe {
		if content := attribute(root.FirstChild, "srcdoc"); content != "" {
			root = f.parseTree(content)
		}
	}
	if root == nil {
		return nil
	}
	doc := &document{root: root}
	var styles strings.Builder
	f.prepareChildren(doc, root, &styles)
	doc.styles = styles.String()
	return doc
}

// parseTree charges for the source before it is parsed, and then for the tree, in which the parser may have
// repeated an element and its attributes many times.
func (f *Filter) parseTree(source string) *html.Node {
	if !f.afford(len(source)/2 + nodeWork*strings.Count(source, "<")) {
		return nil
	}
	var root *html.Node
	if hasFewAttributes(source) {
		root = htmltree.Parse(source)
	}
	if root == nil {
		f.drop(droppedTooLarge)
		return nil
	}
	work := 0
	for node := range root.Descendants() {
		work += nodeWork
		for _, attr := range node.Attr {
			work += nodeWork + (len(attr.Key)+len(attr.Val))/2
		}
	}
	if !f.afford(work) {
		return nil
	}
	return root
}

func hasFewAttributes(source string) bool {
	for z := html.NewTokenizer(strings.NewReader(source)); z.Next() != html.ErrorToken; {
		z.NextIsNotRawText() // inside SVG, no text is raw
		_, more := z.TagName()
		for count := 0; more; count++ {
			if count == maxAttributes {
				return false
			}
			_, _, more = z.TagAttr()
		}
	}
	return true
}

func (f *Filter) prepareChildren(doc *document, parent *html.Node, styles *strings.Builder) {
	for _, node := range slices.Collect(parent.ChildNodes()) {
		switch {
		case node.Type == html.TextNode:
			doc.visible = doc.visible || strings.TrimSpace(node.Data) != ""
			doc.height += len(strings.TrimSpace(node.Data)) / 6
		case node.Type == html.ElementNode && f.prepare(doc, node, styles):
			f.prepareChildren(doc, node, styles)
		default:
			parent.RemoveChild(node)
		}
	}
}

// prepare reports whether the element stays.
func (f *Filter) prepare(doc *document, node *html.Node, styles *strings.Builder) bool {
	node.Attr = slices.DeleteFunc(node.Attr, func(attr html.Attribute) bool {
		if strings.HasPrefix(attr.Key, "on") {
			f.drop(droppedScript)
		}
		return attr.Key == "style" && (len(attr.Val) > maxStyle || strings.Contains(attr.Val, `\`))
	})
	switch node.Data {
	case "script":
		f.drop(droppedScript)
		return false
	case "iframe", "frame", "object", "embed", "link", "image":
		f.drop(droppedRemote)
		return false
	case "template", "noscript", "noembed", "noframes", "title", "meta", "base":
		return false
	case "style":
		if sheet := textOf(node); !tableStyle().MatchString(sheet) {
			styles.WriteString(sheet)
		}
		return false
	case "a":
		showAddress(node)
	case "img", "audio", "video", "source":
		if address := attribute(node, "src"); address != "" && !embeddedMedia().MatchString(address) {
			f.drop(droppedRemote)
			return false
		}
	}
	doc.visible = doc.visible || node.DataAtom == atom.Img || node.DataAtom == atom.Hr
	doc.needsFrame = doc.needsFrame || framedElements()[strings.ToLower(node.Data)]
	doc.height += heightOf(node)
	return true
}

// showAddress turns a link into text. A click on one could reach Jupyter's API, or carry data out unseen.
func showAddress(link *html.Node) {
	address, text := attribute(link, "href"), textOf(link)
	link.Data, link.DataAtom, link.Attr = "span", atom.Span, nil
	isWeb := strings.HasPrefix(address, "https://") || strings.HasPrefix(address, "http://")
	if isWeb && address != text && address != "http://"+text {
		link.AppendChild(&html.Node{Type: html.TextNode, Data: " (" + address + ")"})
	}
}

func heightOf(node *html.Node) int {
	switch node.DataAtom {
	case atom.Svg, atom.Img, atom.Video:
		if height, err := strconv.ParseFloat(strings.TrimRight(attribute(node, "height"), "ptx"), 32); err == nil && height >= 0 {
			return int(min(height, 600) * 4 / 3)
		}
		return 300
	case atom.Tr, atom.Li, atom.Br, atom.Label, atom.Summary, atom.Dt:
		return 24
	case atom.P, atom.Pre, atom.H1, atom.H2, atom.H3, atom.H4, atom.Audio:
		return 44
	default:
		return 0
	}
}

func attribute(node *html.Node, name string) string {
	for _, attr := range node.Attr {
		if attr.Key == name {
			return attr.Val
		}
	}
	return ""
}

// textOf returns the text that an element begins with.
func textOf(node *html.Node) string {
	if first := node.FirstChild; first != nil && first.Type == html.TextNode {
		return first.Data
	}
	return ""
}
