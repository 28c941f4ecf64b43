package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
)

// A headline is a piece of work that the page opens with, beside its fastest peer.
type headline struct {
	work          string // as its rows have it
	title, client string
	inReadme      bool
}

func headlines() []headline {
	return []headline{
		{pyzmqWork + "`plain`", "Small cell, `plain`", "pyzmq", false},
		{pyzmqWork + "IPython", "Small cell, IPython", "pyzmq", false},
		{stockWork + "IPython", "Small cell, IPython", "`jupyter_client`", true},
		{launchWork + "IPython", "Launch, IPython", "lean Go", true},
		{newKernelWork, "New IPython kernel in `serve`", "lean Go", false},
		{notebookWork + "IPython", "Notebook of 200 cells, IPython", "command line", true},
		{libraryWork, "Small cell, back to back", "Python library", true},
		{freshWork, "Fresh run, back to back", "Python library", true},
		{pandasWork, "Fresh run using pandas", "Python library", true},
		{forksWork, forksWork, "Go API", false},
	}
}

// fastestPeer returns the index of the work's row in which we are least ahead, or -1.
func (h headline) fastestPeer(rows []row) int {
	found := -1
	for i, r := range rows {
		if r.work == h.work && (found < 0 || r.score() < rows[found].score()) {
			found = i
		}
	}
	return found
}

func unmark(text string) string { return strings.NewReplacer("`", "", "**", "").Replace(text) }

func printRows(out io.Writer, rows []row) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, r := range rows {
		cells := []string{r.work, r.ours.withTail(), r.other.name + " " + r.other.withTail(), r.verdict()}
		fmt.Fprintln(table, "  "+unmark(strings.Join(cells, "\t")))
	}
	_ = table.Flush()
}

func markdownTable(lines [][]string) string {
	var text strings.Builder
	for i, cells := range lines {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(cells, " | "))
		if i == 0 {
			text.WriteString(strings.Repeat("|---", len(cells)) + "|\n")
		}
	}
	return text.String()
}

// headlineTable also returns the rows that it does not show.
func headlineTable(rows []row, forReadme bool) (table string, rest []row) {
	rest = slices.Clone(rows)
	lines := [][]string{{"Work", "Client", "kern-kernel", "Fastest peer", "Ratio"}}
	for _, h := range headlines() {
		i := h.fastestPeer(rest)
		if i < 0 || forReadme && !h.inReadme {
			continue
		}
		r := rest[i]
		if forReadme {
			r.target = 0
		}
		lines = append(lines, []string{h.title, h.client, r.ours.String(), r.other.labelled(), r.verdict()})
		rest = slices.Delete(rest, i, i+1)
	}
	return markdownTable(lines), rest
}

func fullTable(rows []row) string {
	lines := [][]string{{"Work", "kern-kernel", "Beside", "Ratio"}}
	for _, r := range rows {
		lines = append(lines, []string{r.work, r.ours.String(), r.other.labelled(), r.verdict()})
	}
	return markdownTable(lines)
}

// writePages puts the figures into the manual's page and the README, and draws the chart.
func writePages(root string, all *results) error {
	rows := all.inOrder()
	opening, rest := headlineTable(rows, false)
	inReadme, _ := headlineTable(rows, true)
	page := filepath.Join(root, "docs", "performance.md")
	for _, part := range []struct{ file, name, text string }{
		{page, "headlines", opening},
		{page, "setting", all.Setting},
		{page, "rows", fullTable(rest)},
		{filepath.Join(root, "README.md"), "headlines", inReadme},
	} {
		if err := replacePart(part.file, part.name, part.text); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(root, "docs", "performance.svg"), []byte(chart(rows)), 0o644)
}

func replacePart(path, name, text string) error {
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	begin, end := "<!--"+name+"-->\n", "<!--/"+name+"-->\n"
	before, rest, _ := strings.Cut(string(old), begin)
	_, after, ok := strings.Cut(rest, end)
	if !ok {
		return fmt.Errorf("%s needs the lines %q and %q, in that order", path, begin, end)
	}
	return os.WriteFile(path, []byte(before+begin+"\n"+text+"\n"+end+after), 0o644)
}
