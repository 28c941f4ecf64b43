package termout

import (
	"strconv"
	"strings"

	"github.com/rivo/uniseg"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/kern-kernel/kern-kernel/internal/htmltree"
)

// Padding is bounded, so that one huge cell or span cannot multiply the size of a table.
const (
	maxColumnWidth = 80
	maxSpan        = 32
)

// htmlText returns what a reader would see of source, or "" if that is nothing.
func htmlText(source string) string {
	root := htmltree.Parse(source)
	if root == nil {
		return ""
	}
	var page textPage
	page.add(root)
	page.endLine()
	return strings.Join(page.lines, "\n")
}

type textPage struct {
	lines []string
	open  strings.Builder
}

func (p *textPage) endLine() {
	if words := strings.Fields(p.open.String()); len(words) > 0 {
		p.lines = append(p.lines, strings.Join(words, " "))
	}
	p.open.Reset()
}

func (p *textPage) add(n *html.Node) {
	if n.Type == html.TextNode {
		p.open.WriteString(n.Data)
	}
	switch n.DataAtom {
	case atom.Title, atom.Script, atom.Style, atom.Iframe:
	case atom.Img, atom.Svg:
		p.open.WriteString(" [picture] ")
	case atom.Table:
		p.endLine()
		p.table(n)
	case atom.Pre:
		p.endLine()
		p.addChildren(n)
		p.lines = append(p.lines, strings.TrimRight(p.open.String(), "\n"))
		p.open.Reset()
	case atom.P, atom.Div, atom.Br, atom.Li, atom.Dt, atom.Dd, atom.Summary, atom.Caption,
		atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		p.endLine()
		p.addChildren(n)
		p.endLine()
	default:
		p.addChildren(n)
	}
}

func (p *textPage) addChildren(n *html.Node) {
	for child := range n.ChildNodes() {
		p.add(child)
	}
}

func (p *textPage) table(table *html.Node) {
	var rows [][]string
	var spans []int // for each column, how many more rows a cell above covers
	headers := 0
	for section := range table.ChildNodes() {
		if section.DataAtom == atom.Caption {
			p.add(section)
		}
		for tr := range section.ChildNodes() {
			if tr.DataAtom != atom.Tr {
				continue
			}
			row, isHeader := tableRow(tr, &spans)
			if isHeader && headers == len(rows) {
				headers++
			}
			rows = append(rows, row)
		}
	}
	p.lines = append(p.lines, layOut(rows, headers)...)
}

func tableRow(tr *html.Node, spans *[]int) (row []string, isHeader bool) {
	isHeader = true
	for cell := range tr.ChildNodes() {
		if cell.DataAtom != atom.Td && cell.DataAtom != atom.Th {
			continue
		}
		for len(row) < len(*spans) && (*spans)[len(row)] > 0 {
			row = append(row, "")
		}
		var content textPage
		content.addChildren(cell)
		content.endLine()
		text := strings.Join(strings.Fields(strings.Join(content.lines, " ")), " ")
		for range span(cell, "colspan") {
			if len(*spans) == len(row) {
				*spans = append(*spans, 0)
			}
			(*spans)[len(row)] = span(cell, "rowspan")
			row, text = append(row, text), ""
		}
		isHeader = isHeader && cell.DataAtom == atom.Th
	}
	for i := range *spans {
		(*spans)[i]--
	}
	for len(*spans) > 0 && (*spans)[len(*spans)-1] <= 0 {
		*spans = (*spans)[:len(*spans)-1]
	}
	return row, isHeader
}

func span(cell *html.Node, name string) int {
	for _, attr := range cell.Attr {
		if attr.Key == name {
			n, _ := strconv.Atoi(attr.Val)
			return min(max(n, 1), maxSpan)
		}
	}
	return 1
}

// layOut aligns rows in columns, numbers to the right, with a rule under the header rows.
func layOut(rows [][]string, headers int) (lines []string) {
	var widths []int
	var textual []bool
	for r, row := range rows {
		for c, text := range row {
			if c == len(widths) {
				widths, textual = append(widths, 0), append(textual, false)
			}
			widths[c] = min(max(widths[c], uniseg.StringWidth(text)), maxColumnWidth)
			textual[c] = textual[c] || r >= headers && strings.Trim(text, "0123456789+-.,e%") != ""
		}
	}
	for r, row := range rows {
		if r == headers && r > 0 {
			rule := make([]string, len(widths))
			for c := range rule {
				rule[c] = strings.Repeat("-", widths[c])
			}
			lines = append(lines, strings.Join(rule, "  "))
		}
		for c, text := range row {
			padding := strings.Repeat(" ", max(0, widths[c]-uniseg.StringWidth(text)))
			row[c] = padding + text
			if textual[c] {
				row[c] = text + padding
			}
		}
		lines = append(lines, strings.TrimRight(strings.Join(row, "  "), " "))
	}
	return lines
}
