package cellrunner

import (
	"fmt"
	"sync"
	"unicode/utf8"
)

// maxLogEvent bounds the text of one event that a follower gets.
const maxLogEvent = 64 << 10

// jobLog keeps the end of a command's stdout and stderr.
type jobLog struct {
	limit int64 // for each stream

	mu      sync.Mutex
	streams [2]logStream
	grown   chan struct{} // closed and replaced at each addition
}

// logStream is the end of one stream. The bytes of text never change, so a reader needs no copy.
type logStream struct {
	text    []byte
	dropped int64 // how many bytes came before text
}

// logPosition is how many bytes of each stream a follower has passed.
type logPosition [2]int64

var logKinds = [2]EventKind{EventStdout, EventStderr}

func newJobLog(limit int64) *jobLog { return &jobLog{limit: limit, grown: make(chan struct{})} }

// runeStart returns the first place from at where a character begins.
func runeStart(text []byte, at int) int {
	for at < len(text) && !utf8.RuneStart(text[at]) {
		at++
	}
	return min(at, len(text))
}

// add ignores an event that is no text.
func (l *jobLog) add(event Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, kind := range logKinds {
		if s := &l.streams[i]; event.Kind == kind {
			s.text = append(s.text, event.Text...)
			drop := runeStart(s.text, int(max(0, int64(len(s.text))-l.limit)))
			s.text, s.dropped = s.text[drop:], s.dropped+int64(drop)
			close(l.grown)
			l.grown = make(chan struct{})
		}
	}
}

func (l *jobLog) snapshot() ([2]logStream, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.streams, l.grown
}

func (l *jobLog) text() (stdout, stderr string, truncated bool) {
	s, _ := l.snapshot()
	return string(s[0].text), string(s[1].text), s[0].dropped+s[1].dropped > 0
}

// since returns what came after at, moves at on, and returns a channel that is closed when there is more.
func (l *jobLog) since(at *logPosition) (events []Event, grown <-chan struct{}) {
	streams, grown := l.snapshot()
	for i, s := range streams {
		if missed := s.dropped - at[i]; missed > 0 {
			note := fmt.Sprintf("[kern-kernel: %d bytes of %s are left out here, since only its end is kept.]\n", missed, logKinds[i])
			events, at[i] = append(events, Event{Kind: EventStderr, Text: note}), s.dropped
		}
		for rest := s.text[at[i]-s.dropped:]; len(rest) > 0; {
			end := runeStart(rest, maxLogEvent)
			events, rest = append(events, Event{Kind: logKinds[i], Text: string(rest[:end])}), rest[end:]
		}
		at[i] = s.dropped + int64(len(s.text))
	}
	return events, grown
}
