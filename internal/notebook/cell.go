package notebook

import (
	"slices"
	"strings"
	"time"
)

// The keys under which Jupyter records when a cell started and ended.
const (
	timingKey = "execution"
	startKey  = "iopub.execute_input"
	endKey    = "shell.execute_reply"
)

// Cell is one cell. Text that the file holds as a list of lines is one string here, in outputs and
// attachments too.
type Cell struct {
	Type     string
	ID       string // empty before nbformat 4.5
	Source   string
	Metadata Object
	Count    any // the execution count of a code cell: nil or a pyjson.Number
	Outputs  []Object

	extra Object // attachments, and fields that the format does not define
}

// NewCell returns a cell with the given tags and no id.
func NewCell(cellType, source string, tags ...any) *Cell {
	cell := &Cell{Type: cellType, Source: source, Metadata: Object{}}
	if len(tags) > 0 {
		cell.Metadata["tags"] = tags
	}
	return cell
}

// HasTag reports whether the cell has the tag.
func (c *Cell) HasTag(tag string) bool {
	tags, _ := c.Metadata["tags"].([]any)
	return slices.Contains(tags, any(tag))
}

// Attachment returns the MIME bundle attached to the cell under name, or nil.
func (c *Cell) Attachment(name string) Object {
	return Child(Child(c.extra, "attachments"), name)
}

// Heading returns the text of the heading that a Markdown cell starts with, or "".
func (c *Cell) Heading() string {
	line, _, _ := strings.Cut(strings.TrimSpace(c.Source), "\n")
	if c.Type != Markdown || !strings.HasPrefix(line, "#") {
		return ""
	}
	return strings.TrimSpace(strings.TrimLeft(line, "#"))
}

// Reset removes what an earlier run left in a code cell.
func (c *Cell) Reset() {
	c.Count, c.Outputs = nil, nil
	delete(c.Metadata, timingKey)
	delete(c.Metadata, papermillKey)
}

// CopyRun replaces what a run left in c with what one left in other.
func (c *Cell) CopyRun(other *Cell) {
	c.Reset()
	c.Count, c.Outputs = other.Count, other.Outputs
	if timing, ok := other.Metadata[timingKey]; ok {
		c.Metadata[timingKey] = timing
	}
}

// SetType changes the cell's type, and drops what the new type may not have.
func (c *Cell) SetType(cellType string) {
	c.Type = cellType
	if cellType == Code {
		delete(c.extra, "attachments")
	}
}

// papermillKey holds papermill's record of a run: its times, and whether it failed.
const papermillKey = "papermill"

// SetTiming records when the cell ran, as JupyterLab and nbclient do.
func (c *Cell) SetTiming(start, end time.Time) {
	const layout = "2006-01-02T15:04:05.000000Z"
	from, to := start.UTC().Format(layout), end.UTC().Format(layout)
	c.Metadata[timingKey] = Object{"iopub.status.busy": from, startKey: from, endKey: to, "iopub.status.idle": to}
}

// Duration returns how long the cell ran, if that is recorded.
func (c *Cell) Duration() (d time.Duration, ok bool) {
	timing := Child(c.Metadata, timingKey)
	start, startErr := time.Parse(time.RFC3339, Text(timing, startKey))
	end, endErr := time.Parse(time.RFC3339, Text(timing, endKey))
	return end.Sub(start), startErr == nil && endErr == nil
}
