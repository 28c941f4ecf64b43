// Package lineedit edits a block of code at a terminal. Unlike the readline libraries it treats all
// the lines of a cell as one text, to edit, paste and recall. The caller feeds it keys, and so stays
// free to print between them.
package lineedit

import (
	"io"
	"slices"
	"strings"
)

const indentUnit = "    "

// Options describe one piece of input. With no functions set, it is a single line of plain text.
type Options struct {
	// Prompt starts the first line, and More each further one.
	Prompt, More string
	// Hidden shows nothing of what is typed.
	Hidden bool
	// History holds earlier input, the oldest first.
	History []string
	// Incomplete says whether Enter should add a line instead of finishing, and how to indent it.
	Incomplete func(text string) (incomplete bool, indent string)
	// Complete gives replacements for the code points of text from start to end.
	Complete func(text string, cursor int) (matches []string, start, end int)
}

// Outcome is what a key led to.
type Outcome int

// After any outcome but Editing, the input stays on the screen and the editor is finished.
const (
	Editing Outcome = iota
	Entered
	Abandoned // by Ctrl-C
	Ended     // by Ctrl-D
)

// Editor edits one piece of input.
type Editor struct {
	options Options
	screen  Screen
	buffer  buffer
	shown   frame
	killed  string

	recalled   int     // index in the history; its length while none is recalled
	unsent     string  // what was typed before recalling
	query      *string // set during a search
	offered    bool    // the last key indented a new line
	autoIndent string  // that indent, until the user changes it
}

// New draws the prompt at the cursor, which must be at the start of a line.
func New(screen Screen, options Options) *Editor {
	e := &Editor{options: options, screen: screen, recalled: len(options.History), shown: frame{atEnd: true}}
	e.Draw()
	return e
}

// Text returns the input so far.
func (e *Editor) Text() string { return e.buffer.String() }

// Draw shows the input as it now is.
func (e *Editor) Draw() {
	columns, rows := e.screen.Size()
	e.show(e.layOut(columns).crop(rows))
}

// Hide erases the input, so that the caller can print whole lines and then call Draw.
func (e *Editor) Hide() {
	e.write(e.shown.erase())
	e.shown = frame{atEnd: true}
}

func (e *Editor) layOut(columns int) frame {
	prompt, b := e.options.Prompt, &e.buffer
	if e.options.Hidden {
		b = &buffer{}
	} else if e.query != nil {
		prompt = "(search: " + *e.query + ") "
	}
	return layOut(prompt, e.options.More, b, columns)
}

func (e *Editor) show(f frame) {
	e.write(f.over(e.shown))
	e.shown = f
}

func (e *Editor) write(text string) { _, _ = io.WriteString(e.screen, text) }

// finish leaves the whole input on the screen, however tall it is.
func (e *Editor) finish(outcome Outcome, mark string) Outcome {
	columns, _ := e.screen.Size()
	e.buffer.cursor = len(e.buffer.text)
	e.show(e.layOut(columns))
	e.write(mark + "\r\n")
	return outcome
}

// Press applies a key.
func (e *Editor) Press(key Key) Outcome {
	offered := e.offered
	e.offered = false
	if key.Action != up && key.Action != down && key.Action != search && e.query == nil {
		e.recalled = len(e.options.History)
	}
	switch {
	case e.searchKey(key):
	case key.Action == Interrupt:
		return e.finish(Abandoned, "^C")
	case key.Action == deleteOrEnd && len(e.buffer.text) == 0:
		return e.finish(Ended, "")
	case key.Action == enter:
		if !e.addLine(key.rushed) {
			return e.finish(Entered, "")
		}
	case key.Action == insert || key.Action == paste:
		e.typed(key.text, offered)
	default:
		e.edit(key)
	}
	if !key.rushed {
		e.Draw()
	}
	return Editing
}

func (e *Editor) edit(key Key) {
	b := &e.buffer
	switch key.Action {
	case left:
		b.cursor = b.previous()
	case right:
		b.cursor = b.next()
	case home:
		b.cursor = b.lineStart()
	case end:
		b.cursor = b.lineEnd()
	case wordLeft:
		b.cursor = b.wordStart()
	case wordRight:
		b.cursor = b.wordEnd()
	case up:
		e.moveLine(-1)
	case down:
		e.moveLine(1)
	case backspace:
		from := b.previous()
		if b.inIndent() && strings.HasSuffix(b.beforeCursor(), indentUnit) {
			from = b.cursor - len(indentUnit)
		}
		b.replace(from, b.cursor, "")
	case deleteNext, deleteOrEnd:
		b.replace(b.cursor, b.next(), "")
	case killToEnd:
		e.killed = b.replace(b.cursor, max(b.lineEnd(), b.next()), "")
	case killToStart:
		e.killed = b.replace(b.lineStart(), b.cursor, "")
	case killWordLeft:
		e.killed = b.replace(b.wordStart(), b.cursor, "")
	case killWordRight:
		e.killed = b.replace(b.cursor, b.wordEnd(), "")
	case yank:
		b.insert(e.killed)
	case newline:
		if e.options.Incomplete != nil {
			e.breakLine(b.indent())
		}
	case tab:
		e.tab(key.rushed)
	case clearScreen:
		e.write("\x1b[H\x1b[2J")
		e.shown = frame{atEnd: true}
	default:
	}
}

// addLine handles Enter, unless it is to finish the input.
func (e *Editor) addLine(rushed bool) bool {
	b := &e.buffer
	if e.options.Incomplete == nil {
		return false
	}
	text := b.String()
	if strings.Contains(text, "\n") {
		text = strings.TrimRightFunc(text, isBlank) // an indented blank line ends a block too
	}
	indent := b.indent()
	if b.lineEnd() == len(b.text) {
		incomplete, wanted := e.options.Incomplete(text)
		if !incomplete {
			return false
		}
		if b.cursor == len(b.text) {
			indent = wanted
		}
	}
	if rushed {
		indent = ""
	}
	e.breakLine(indent)
	return true
}

func (e *Editor) breakLine(indent string) {
	e.buffer.insert("\n" + indent)
	e.offered, e.autoIndent = indent != "", indent
}

// typed lets both habits work: leaving the indent to the editor, and typing it out.
func (e *Editor) typed(text string, indentOffered bool) {
	b := &e.buffer
	if indentOffered && strings.TrimLeftFunc(text, isBlank) != text {
		b.replace(b.lineStart(), b.cursor, "")
		e.autoIndent = ""
	}
	b.insert(text)
	if e.autoIndent != "" && b.indent() == e.autoIndent && closesBlock(strings.TrimSpace(b.beforeCursor())) {
		start, cursor, outdent := b.lineStart(), b.cursor, min(len(indentUnit), len(b.indent()))
		b.replace(start, start+outdent, "")
		b.cursor, e.autoIndent = cursor-outdent, ""
	}
}

func closesBlock(line string) bool {
	return slices.Contains([]string{"else:", "finally:", "except:", "}"}, line) ||
		strings.HasSuffix(line, ":") && (strings.HasPrefix(line, "elif ") || strings.HasPrefix(line, "except "))
}

func (e *Editor) tab(rushed bool) {
	b := &e.buffer
	switch {
	case e.options.Complete == nil || rushed && b.inIndent():
		b.insert("\t")
	case b.inIndent():
		b.insert(indentUnit)
	default:
		e.complete()
	}
}

// complete adds what all the matches share, or else lists them.
func (e *Editor) complete() {
	b := &e.buffer
	matches, from, to := e.options.Complete(b.String(), b.cursor)
	if len(matches) == 0 || from < 0 || from > to || to > len(b.text) {
		return
	}
	shared := []rune(matches[0])
	for _, match := range matches {
		for !strings.HasPrefix(match, string(shared)) && len(shared) > 0 {
			shared = shared[:len(shared)-1]
		}
	}
	if len(matches) == 1 || len(shared) > to-from {
		b.replace(from, to, string(shared))
		return
	}
	columns, rows := e.screen.Size()
	e.Hide()
	e.write(inColumns(matches, columns, rows))
}
