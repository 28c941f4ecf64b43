package lineedit

import "strings"

// moveLine moves within the text, and past its first or last line through the history entries that
// start with what was typed.
func (e *Editor) moveLine(direction int) {
	if e.buffer.moveLine(direction) {
		return
	}
	history := e.options.History
	if e.recalled == len(history) {
		e.unsent = e.Text()
	}
	found := e.recall(e.recalled+direction, direction, func(entry string) bool { return strings.HasPrefix(entry, e.unsent) && entry != e.Text() })
	if !found && direction > 0 && e.recalled < len(history) {
		e.recalled = len(history)
		e.buffer.set(e.unsent)
	}
}

func (e *Editor) recall(from, direction int, matches func(string) bool) bool {
	for i := from; i >= 0 && i < len(e.options.History); i += direction {
		if entry := e.options.History[i]; matches(entry) {
			e.recalled = i
			e.buffer.set(entry)
			return true
		}
	}
	return false
}

// searchKey takes the keys of a Ctrl-R search. Any other ends the search and keeps its usual meaning.
func (e *Editor) searchKey(key Key) (taken bool) {
	from := len(e.options.History) - 1
	switch {
	case e.query == nil:
		if key.Action == search && from >= 0 {
			e.query = new("")
		}
		return key.Action == search
	case key.Action == search:
		from = e.recalled - 1
	case key.Action == insert || key.Action == paste:
		*e.query += key.text
	case key.Action == backspace:
		runes := []rune(*e.query)
		*e.query = string(runes[:max(0, len(runes)-1)])
	default:
		e.query, e.unsent = nil, ""
		return false
	}
	e.recall(from, -1, func(entry string) bool { return strings.Contains(entry, *e.query) })
	return true
}
