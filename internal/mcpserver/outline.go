package mcpserver

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/digest"
	"github.com/kern-kernel/kern-kernel/internal/notebook"
	"github.com/kern-kernel/kern-kernel/internal/pyjson"
	"github.com/kern-kernel/kern-kernel/internal/term/termout"
)

// How many bytes of a cell's outputs are shown among other cells, and alone.
const (
	maxBriefOutput = 1_000
	maxFullOutput  = 12_000
)

func (s *server) readNotebook(_ context.Context, r *request) (*mcp.CallToolResult, error) {
	nb, notes, err := s.openNotebook(r.Path)
	if err != nil {
		return nil, err
	}
	from, to, err := findRange(nb, r)
	if err != nil {
		return nil, err
	}
	limit := maxBriefOutput
	if to-from == 1 {
		limit = maxFullOutput
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s has %d cells.", digest.ShowPath(r.Path), len(nb.Cells))
	for index := from; index < to; index++ {
		cell := nb.Cells[index]
		shown := fmt.Sprintf("\n--- %s\n%s", label(nb, index), cutSource(withoutDataURLs(cell.Source)))
		if outputs := describeOutputs(cell, limit); outputs != "" {
			shown += "\n[output]\n" + outputs
		}
		if index > from && text.Len()+len(shown) > maxPage {
			notes = append(notes, fmt.Sprintf("for more, call read_notebook with first=%d", index+1))
			break
		}
		text.WriteString(shown)
	}
	return textResult(withNotes(text.String(), notes)), nil
}

// label names a cell by its number, with its type and id.
func label(nb *notebook.Notebook, index int) string {
	cell := nb.Cells[index]
	details := digest.Shorten(cell.Type, 40)
	if cell.ID != "" {
		details += ", id " + cell.ID
	}
	return fmt.Sprintf("cell %d (%s)", index+1, details)
}

func cutSource(source string) string {
	if len(source) <= maxPage {
		return source
	}
	return fmt.Sprintf("%s\n[the source has %d bytes, and the rest is left out]", digest.FirstBytes(source, maxPage), len(source))
}

// withoutDataURLs leaves out the pictures that are pasted into Markdown, HTML or code.
func withoutDataURLs(text string) string {
	const marker = ";base64,"
	if !strings.Contains(text, marker) {
		return text
	}
	return regexp.MustCompile(marker+`[A-Za-z0-9+/=]{100,}`).ReplaceAllStringFunc(text, func(found string) string {
		return fmt.Sprintf("%s[%d characters left out]", marker, len(found)-len(marker))
	})
}

// describeOutputs returns a cell's outputs as text, where a picture is its type and size.
func describeOutputs(cell *notebook.Cell, limit int) string {
	var parts []string
	for _, output := range cell.Outputs {
		var text string
		switch notebook.Text(output, "output_type") {
		case notebook.Stream:
			text = notebook.Text(output, "text")
		case notebook.Error:
			text = notebook.Text(output, "ename") + ": " + notebook.Text(output, "evalue")
			if limit > maxBriefOutput {
				lines, _ := output["traceback"].([]any)
				for _, line := range lines {
					text += fmt.Sprint("\n", line)
				}
			}
		default:
			bundle := cellrunner.Bundle{}
			for mime, value := range notebook.Child(output, "data") {
				bundle[mime] = pyjson.Compact(nil, value)
			}
			text = termout.Text(bundle)
		}
		parts = append(parts, strings.TrimRight(text, "\n"))
	}
	return digest.Shorten(withoutDataURLs(strings.Join(parts, "\n")), limit)
}
