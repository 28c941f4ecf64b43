package shimlink

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf8"
)

// Stream is one of the two output pipes.
type Stream int

// The streams, in the order of their descriptors.
const (
	Stdout Stream = iota
	Stderr
)

const (
	markPrefix = "\xffkf\xfeenc\xfd"
	markSize   = len(markPrefix) + 4

	// maxHeld bounds the text that waits behind a mark whose frame has not come. Past it, order is
	// given up rather than memory.
	maxHeld = 4 << 20
	// wholeWrite is PIPE_BUF. A shorter read did not end at a full pipe or at the end of a writer's buffer.
	wholeWrite = 4096
)

// merger puts the text of both pipes and the frames in order. Its caller reads the frames first and
// the pipes after, so the marks of each frame that it passes on are already here.
type merger struct {
	to     Receiver
	held   [2][]byte
	paused [2]bool // the writer had no more to say at the last read
	passed uint32  // the highest fence whose frame was delivered
}

func (m *merger) add(s Stream, data []byte) {
	m.held[s], m.paused[s] = append(m.held[s], data...), len(data) < wholeWrite
}

// deliver passes on the frames with the text that came before each, then all the text that no later
// frame can precede.
func (m *merger) deliver(frames []Frame) {
	for _, f := range frames {
		m.passed = max(m.passed, f.Fence)
		for s := range m.held {
			m.release(Stream(s), f.Fence, f.Fence == 0)
			if f.Type == Done && f.Fence == 0 && m.paused[s] { // what looks unfinished is the cell's last word
				m.text(Stream(s), m.held[s])
				m.held[s] = m.held[s][:0]
			}
		}
		m.to.Frame(f)
	}
	for s := range m.held {
		m.release(Stream(s), 0, len(m.held[s]) > maxHeld)
	}
}

// flush passes on all that is held, since no more will come.
func (m *merger) flush() {
	for s := range m.held {
		m.release(Stream(s), 0, true)
		m.text(Stream(s), m.held[s])
		m.held[s] = nil
	}
}

// release passes on a stream's text, dropping marks. It stops after the mark numbered until, and
// before a mark whose frame is still to come, unless all is set.
func (m *merger) release(s Stream, until uint32, all bool) {
	rest := m.held[s]
	if len(rest) == 0 {
		return
	}
	for {
		at := bytes.Index(rest, []byte(markPrefix))
		if at < 0 {
			at = len(rest) - unfinished(rest)
		}
		m.text(s, rest[:at])
		rest = rest[at:]
		if len(rest) < markSize {
			break
		}
		number := binary.LittleEndian.Uint32(rest[len(markPrefix):])
		if number > m.passed && !all {
			break
		}
		rest = rest[markSize:]
		if number == until && !all {
			break
		}
	}
	if len(rest) == 0 && cap(m.held[s]) <= readSize {
		rest = m.held[s][:0] // keep a small buffer for the next read
	}
	m.held[s] = rest
}

func (m *merger) text(s Stream, data []byte) {
	if len(data) == 0 {
		return
	}
	text := string(data)
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	m.to.Text(s, text)
}

// unfinished returns how many of the last bytes may be the start of a mark or of a character.
func unfinished(data []byte) int {
	for n := min(len(data), len(markPrefix)-1); n > 0; n-- {
		tail := data[len(data)-n:]
		if string(tail) == markPrefix[:n] || !utf8.FullRune(tail) {
			return n
		}
	}
	return 0
}
