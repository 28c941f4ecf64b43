package lineedit

import (
	"bufio"
	"bytes"
	"strings"
)

// Action is what a key asks for.
type Action int

// The actions that a caller needs to tell apart. The editor knows more.
const (
	_ Action = iota // a key with no meaning
	// Interrupt is Ctrl-C.
	Interrupt
	// Suspend is Ctrl-Z.
	Suspend
	insert
	paste
	enter
	newline
	tab
	backspace
	deleteNext
	deleteOrEnd
	left
	right
	up
	down
	home
	end
	wordLeft
	wordRight
	killToEnd
	killToStart
	killWordLeft
	killWordRight
	yank
	search
	clearScreen
)

// Key is one key press, or one paste.
type Key struct {
	Action Action
	text   string
	// rushed says that more input had already arrived, as when a terminal pastes without saying so.
	rushed bool
}

const (
	escape   = 0x1b
	pasteEnd = "\x1b[201~"
	// maxSequence bounds an escape sequence. What follows a longer one reads as typing.
	maxSequence = 32
)

func readKey(in *bufio.Reader) (Key, error) {
	r, _, err := in.ReadRune()
	if err != nil {
		return Key{}, err
	}
	key := Key{Action: insert, text: string(r)}
	switch {
	case r == escape:
		key, err = readEscape(in)
	case r < ' ' || r == 0x7f:
		key = Key{Action: controlAction(r)}
		if r == '\r' && in.Buffered() > 0 {
			if next, _ := in.Peek(1); next[0] == '\n' {
				_, _ = in.Discard(1)
			}
		}
	}
	key.rushed = in.Buffered() > 0
	return key, err
}

func controlAction(r rune) Action {
	return map[rune]Action{
		'A': home, 'B': left, 'C': Interrupt, 'D': deleteOrEnd, 'E': end, 'F': right, 'H': backspace, 'I': tab,
		'J': enter, 'K': killToEnd, 'L': clearScreen, 'M': enter, 'N': down, 'O': newline, 'P': up, 'R': search,
		'U': killToStart, 'W': killWordLeft, 'Y': yank, 'Z': Suspend, '?': backspace,
	}[r^0x40]
}

// readEscape reads what follows ESC: a key pressed with Alt, or a sequence.
func readEscape(in *bufio.Reader) (Key, error) {
	r, _, err := in.ReadRune()
	if err != nil {
		return Key{}, err
	}
	if r != '[' && r != 'O' {
		action, known := map[rune]Action{'\r': newline, '\n': newline, 'b': wordLeft, 'f': wordRight, 'd': killWordRight, 0x7f: killWordLeft}[r]
		if !known {
			err = in.UnreadRune() // Escape by itself does nothing, and costs no key
		}
		return Key{Action: action}, err
	}
	var sequence []byte
	for len(sequence) < maxSequence {
		b, err := in.ReadByte()
		if err != nil {
			return Key{}, err
		}
		if b < ' ' {
			return Key{}, in.UnreadByte()
		}
		sequence = append(sequence, b)
		if b >= '@' {
			break
		}
	}
	if string(sequence) == "200~" {
		return readPaste(in)
	}
	return Key{Action: map[string]Action{
		"A": up, "B": down, "C": right, "D": left, "H": home, "F": end, "1~": home, "7~": home, "4~": end, "8~": end, "3~": deleteNext,
		"1;5C": wordRight, "1;5D": wordLeft, "1;3C": wordRight, "1;3D": wordLeft,
	}[string(sequence)]}, nil
}

func readPaste(in *bufio.Reader) (Key, error) {
	var pasted []byte
	for !bytes.HasSuffix(pasted, []byte(pasteEnd)) {
		piece, err := in.ReadBytes(pasteEnd[len(pasteEnd)-1])
		if err != nil {
			return Key{}, err
		}
		pasted = append(pasted, piece...)
	}
	text := strings.ToValidUTF8(strings.TrimSuffix(string(pasted), pasteEnd), "\ufffd")
	return Key{Action: paste, text: strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)}, nil
}
