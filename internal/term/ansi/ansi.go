// Package ansi takes apart text that holds terminal control sequences, so that a caller can keep the
// few that colour and redraw text and drop the rest.
package ansi

import "strings"

const (
	escape = 0x1b
	// maxSequence bounds what is held back while a sequence is incomplete.
	maxSequence = 4096
)

// Token is plain text, or one CSI sequence.
type Token struct {
	Text  string // the text, or the sequence's parameters: digits, ';' and ':'
	Final byte   // the sequence's last byte, such as 'm' for a style; 0 for text
}

// Scanner splits a stream of UTF-8 into tokens. It drops what can reach beyond the text: titles,
// clipboard writes, queries that make a terminal type an answer, mode and character set switches,
// the bell, and the C1 controls. The zero value is ready to use.
type Scanner struct {
	pending string
}

// Scan calls emit for each token of text. A sequence that text ends in the middle of is completed
// by the next call.
func (s *Scanner) Scan(text string, emit func(Token)) {
	text, s.pending = s.pending+text, ""
	for text != "" {
		plain := plainLength(text)
		if plain > 0 {
			emit(Token{Text: text[:plain]})
			text = text[plain:]
			continue
		}
		size, token := control(text)
		if size == 0 {
			s.pending = strings.Clone(text)
			return
		}
		if token.Final != 0 {
			emit(token)
		}
		text = text[size:]
	}
}

// Strip returns text with no control sequences.
func Strip(text string) string {
	var out strings.Builder
	new(Scanner).Scan(text, func(t Token) {
		if t.Final == 0 {
			out.WriteString(t.Text)
		}
	})
	return out.String()
}

func plainLength(text string) int {
	for i := range len(text) {
		switch text[i] {
		case escape, 0x05, 0x07, 0x0e, 0x0f: // also ENQ, BEL, SO and SI
			return i
		case 0xc2:
			if i+1 < len(text) && text[i+1] < 0xa0 {
				return i
			}
		}
	}
	return len(text)
}

// control measures the control that text starts with. The size is 0 if more text is needed.
func control(text string) (size int, token Token) {
	if text[0] == 0xc2 {
		return 2, Token{}
	}
	if text[0] != escape {
		return 1, Token{}
	}
	window := text[:min(len(text), maxSequence)]
	switch {
	case len(window) == 1:
	case window[1] == '[':
		size = sequenceEnd(window, 2, 0x3f)
		if size > 2 && window[size-1] >= '@' {
			if params := window[2 : size-1]; strings.Trim(params, "0123456789;:") == "" {
				token = Token{Text: params, Final: window[size-1]}
			}
		}
	case strings.IndexByte("]P^_X", window[1]) >= 0:
		// A string ends at BEL or the next escape. Ending it at a newline too keeps one that was
		// never closed from swallowing the output after it.
		size = max(0, strings.IndexAny(window[2:], "\a\x1b\n")+1)
		if size > 0 {
			size++
		}
	default:
		size = sequenceEnd(window, 1, 0x2f)
	}
	if size == 0 && len(window) == maxSequence {
		size = 2
	}
	return size, token
}

// sequenceEnd skips the bytes from space to last, and then a final byte if there is one.
func sequenceEnd(text string, start int, last byte) int {
	for i := start; i < len(text); i++ {
		switch c := text[i]; {
		case c < ' ' || c > '~':
			return i
		case c > last:
			return i + 1
		}
	}
	return 0
}
