package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
)

// The part of the page that a run rewrites lies between these lines.
const (
	beginMarker = "<!-- results: begin -->\n"
	endMarker   = "<!-- results: end -->\n"
)

func unmark(text string) string { return strings.NewReplacer("`", "", "**", "").Replace(text) }

func printRows(out io.Writer, rows []row) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, r := range rows {
		fmt.Fprintln(table, "  "+unmark(strings.Join(r.cells(), "\t")))
	}
	_ = table.Flush()
}

// writePage replaces the results in a page, and writes the chart beside it.
func writePage(path string, rows []row, setting string) error {
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(old), beginMarker)
	_, after, ok := strings.Cut(rest, endMarker)
	if !ok {
		return fmt.Errorf("%s needs the lines %q and %q, in that order", path, beginMarker, endMarker)
	}
	chartPath := strings.TrimSuffix(path, filepath.Ext(path)) + ".svg"
	var results strings.Builder
	fmt.Fprintf(&results, "\n![How many times better than each peer; the table has the figures](%s)\n\n", filepath.Base(chartPath))
	line := func(cells []string) { fmt.Fprintf(&results, "| %s |\n", strings.Join(cells, " | ")) }
	line(columns())
	results.WriteString(strings.Repeat("|---", len(columns())) + "|\n")
	for _, r := range rows {
		line(r.cells())
	}
	fmt.Fprintf(&results, "\n%s\n", setting)
	if err := os.WriteFile(chartPath, []byte(chart(rows)), 0o644); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(before+beginMarker+results.String()+endMarker+after), 0o644)
}
