package pyjson

import "strings"

// LimitError says that a text was refused for its size or its nesting, and not for its syntax.
type LimitError struct{ error }

// hasTooManyValues counts without building anything, as that many values take gigabytes. Each value
// but the outermost follows a comma, or is the first in its array or object.
func hasTooManyValues(text string) bool {
	if len(text) < MaxValues {
		return false
	}
	values := 1
	for i := 0; i < len(text) && values <= MaxValues; i++ {
		switch text[i] {
		case ',':
			values++
		case '[', '{':
			if rest := strings.TrimLeft(text[i+1:], " \t\r\n"); rest != "" && rest[0] != ']' && rest[0] != '}' {
				values++
			}
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		}
	}
	return values > MaxValues
}
