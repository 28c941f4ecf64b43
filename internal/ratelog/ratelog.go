// Package ratelog logs what peers do wrong, without letting a peer flood the log.
package ratelog

import (
	"log/slog"
	"sync"
	"time"
)

// Each distinct message is logged at most burst times in a window.
const (
	burst  = 10
	window = 10 * time.Second
)

// Logger is safe for concurrent use.
type Logger struct {
	out *slog.Logger

	mu      sync.Mutex
	tallies map[string]tally
}

type tally struct {
	since time.Time
	count int
}

// New returns a Logger that writes to out, or to slog's default if out is nil.
func New(out *slog.Logger) *Logger {
	if out == nil {
		out = slog.Default()
	}
	return &Logger{out: out, tallies: map[string]tally{}}
}

// Warn logs msg, which must be a constant. The first line after a flood says how many were left out.
func (l *Logger) Warn(msg string, args ...any) {
	l.mu.Lock()
	t := l.tallies[msg]
	if time.Since(t.since) >= window {
		if t.count > burst {
			args = append(args, "not_logged", t.count-burst)
		}
		t = tally{since: time.Now()}
	}
	t.count++
	l.tallies[msg] = t
	l.mu.Unlock()
	if t.count <= burst {
		l.out.Warn(msg, args...)
	}
}
