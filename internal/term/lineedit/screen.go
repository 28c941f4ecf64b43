package lineedit

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"
)

// Screen is where an editor draws.
type Screen interface {
	io.Writer
	Size() (columns, rows int)
}

// A frame is text laid out in rows. It never fills the last column, where terminals differ.
type frame struct {
	rows        []string
	row, column int // the cursor
	atEnd       bool
}

func layOut(prompt, more string, b *buffer, columns int) frame {
	f := frame{atEnd: b.cursor == len(b.text)}
	var row strings.Builder
	used := 0
	endRow := func() {
		f.rows = append(f.rows, row.String())
		row.Reset()
		used = 0
	}
	add := func(text string) {
		for clusters := uniseg.NewGraphemes(visible(text)); clusters.Next(); {
			if used > 0 && used+clusters.Width() >= columns {
				endRow()
			}
			row.WriteString(clusters.Str())
			used += clusters.Width()
		}
	}
	addLines := func(text string) {
		for i, line := range strings.Split(text, "\n") {
			if i > 0 {
				endRow()
				add(more)
			}
			add(line)
		}
	}
	add(prompt)
	addLines(string(b.text[:b.cursor]))
	f.row, f.column = len(f.rows), used
	addLines(string(b.text[b.cursor:]))
	endRow()
	return f
}

// visible keeps control characters from the terminal: prompts and completions come from the box.
func visible(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(text, "\t", "    "))
}

// crop keeps the rows around the cursor, since rows that scroll away cannot be drawn again.
func (f frame) crop(height int) frame {
	if len(f.rows) > height {
		top := min(max(0, f.row-height/2), len(f.rows)-height)
		f.rows, f.row = f.rows[top:top+height], f.row-top
	}
	return f
}

// over returns what turns the old frame into this one. Plain typing only adds its own characters.
func (f frame) over(old frame) string {
	text := strings.Join(f.rows, "\r\n")
	if added, ok := strings.CutPrefix(text, strings.Join(old.rows, "\r\n")); ok && f.atEnd && old.atEnd {
		return added
	}
	text = old.erase() + text + "\r" + move(len(f.rows)-1-f.row, 'A')
	return text + move(f.column, 'C')
}

func (f frame) erase() string {
	// Erasing the row apart from the rest keeps tmux from saving the screen when this is its top row.
	return move(f.row, 'A') + "\r\x1b[K\x1b[C\x1b[J\r"
}

func move(count int, direction byte) string {
	if count <= 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%d%c", count, direction)
}

// inColumns lists names, or the first of them if they would fill the screen.
func inColumns(names []string, columns, rows int) string {
	width := 0
	for _, name := range names {
		width = max(width, uniseg.StringWidth(visible(name))+2)
	}
	perRow := max(1, (columns-1)/width)
	shown := names[:min(len(names), perRow*max(1, rows-4))]
	var list strings.Builder
	for i, name := range shown {
		list.WriteString(visible(name))
		if (i+1)%perRow == 0 || i == len(shown)-1 {
			list.WriteString("\r\n")
		} else {
			list.WriteString(strings.Repeat(" ", width-uniseg.StringWidth(visible(name))))
		}
	}
	if len(shown) < len(names) {
		fmt.Fprintf(&list, "and %d more\r\n", len(names)-len(shown))
	}
	return list.String()
}
