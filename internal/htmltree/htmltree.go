// Package htmltree parses untrusted HTML within a bound on the memory that its tree takes.
package htmltree

import (
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// maxNodes bounds the tree, together with the length of its source.
const maxNodes = 2_000_000

// Parse returns a div that holds the nodes of source, or nil if they are too many or nest more than
// 512 deep.
func Parse(source string) *html.Node {
	if mostNodes(source) > min(maxNodes, 64*len(source)) {
		return nil
	}
	div := &html.Node{Type: html.ElementNode, Data: "div", DataAtom: atom.Div}
	nodes, err := html.ParseFragment(strings.NewReader(source), div)
	if err != nil {
		return nil
	}
	for _, node := range nodes {
		div.AppendChild(node)
	}
	return div
}

// mostNodes estimates the largest tree that source could give. HTML's rules reopen a formatting
// element that was left open in each later block, up to three times for each distinct start tag.
func mostNodes(source string) int {
	tags, formatting := 0, map[string]bool{}
	for z := html.NewTokenizer(strings.NewReader(source)); tags <= maxNodes; {
		switch z.Next() {
		case html.ErrorToken:
			return tags * (1 + 3*len(formatting))
		case html.StartTagToken, html.SelfClosingTagToken:
			raw := string(z.Raw())
			name, _ := z.TagName()
			switch atom.Lookup(name) {
			case atom.B, atom.Big, atom.Code, atom.Em, atom.Font, atom.I, atom.Nobr, atom.S, atom.Small, atom.Strike, atom.Strong, atom.Tt, atom.U:
				formatting[raw] = true
			}
			tags++
		case html.EndTagToken, html.CommentToken:
			tags++
		default:
		}
	}
	return tags
}
