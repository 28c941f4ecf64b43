// Package audit appends a JSON line to a file for each thing that a server's users do.
package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/kern-kernel/kern-kernel/internal/jsonio"
)

const (
	version = 1
	maxText = 16 << 10
	// A secret below minSecret, such as "1", is hidden only where it is a whole word.
	minSecret = 4
	hidden    = "[hidden]"
)

// Event is the kind of an entry.
type Event string

// The events.
const (
	Cell    Event = "cell"
	Command Event = "command"
	Tool    Event = "tool"
	File    Event = "file"
	Sandbox Event = "sandbox"
	Refusal Event = "refusal"
)

// Entry is one line. What does not apply is left zero.
type Entry struct {
	Event Event  `json:"event"`
	User  string `json:"user,omitempty"`
	// Sandbox is a name, and Kernel the id of a kernel that is no sandbox's. A run has neither.
	Sandbox string `json:"sandbox,omitempty"`
	Kernel  string `json:"kernel,omitempty"`

	// Action is what was done to a file, a sandbox or a command, as a verb in the past tense.
	Action string `json:"action,omitempty"`
	Path   string `json:"path,omitempty"`
	// Parent is the sandbox that a new one was forked from.
	Parent string `json:"parent,omitempty"`
	// ID is that of a background command, and Port one that was given a URL.
	ID   string `json:"id,omitempty"`
	Port int    `json:"port,omitempty"`

	Language string `json:"language,omitempty"`
	// Code is a cell's source, or a command's text.
	Code string `json:"code,omitempty"`
	// Tool names a function of a library's that a cell called.
	Tool string `json:"tool,omitempty"`
	// Outcome is "ok", "error", "cancelled", a fault's type, or the reason of a refusal.
	Outcome    string  `json:"outcome,omitempty"`
	DurationMS float64 `json:"duration_ms,omitempty"`

	Route  string `json:"route,omitempty"`
	Status int    `json:"status,omitempty"`
	Client string `json:"client,omitempty"`

	// Secrets are values that the line must not hold, besides those that the Log knows.
	Secrets []string `json:"-"`
}

type line struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Entry
	// CodeSHA256 is set if Code was cut. It is the sum of the whole, with the secrets hidden.
	CodeSHA256 string `json:"code_sha256,omitempty"`
}

// Log is safe for concurrent use. A nil Log records nothing.
type Log struct {
	path    string
	secrets func() []string
	onError func(error)

	mu   sync.Mutex
	file *os.File // nil once it is closed
}

// Open appends to the file at path, and returns nil for "". secrets lists what no line may hold.
// onError hears of each line that could not be written.
func Open(path string, secrets func() []string, onError func(error)) (*Log, error) {
	if path == "" {
		return nil, nil
	}
	l := &Log{path: path, secrets: secrets, onError: onError}
	var err error
	l.file, err = l.open()
	if err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Log) open() (*os.File, error) {
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("--audit-log cannot be written: %w", err)
	}
	return file, nil
}

// Reopen opens the path again, for a log that has been rotated. After an error the old file stays in use.
func (l *Log) Reopen() error {
	if l == nil {
		return nil
	}
	file, err := l.open()
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil {
		l.file, file = file, l.file
	}
	return file.Close()
}

// Record returns once the line has been written.
func (l *Log) Record(entry Entry) {
	if l == nil {
		return
	}
	secrets := slices.Concat(entry.Secrets, l.secrets())
	out := line{Version: version, Entry: entry}
	for _, text := range []*string{&out.Language, &out.Path, &out.Code, &out.Tool} { // those that a client chooses
		*text = hide(*text, secrets)
	}
	// A name such as "chat-1" is one word.
	out.Sandbox = hide(out.Sandbox, slices.DeleteFunc(secrets, func(s string) bool { return len(s) < minSecret && s != out.Sandbox }))
	if len(out.Code) > maxText {
		sum := sha256.Sum256([]byte(out.Code))
		out.Code, out.CodeSHA256 = strings.ToValidUTF8(out.Code[:maxText], ""), hex.EncodeToString(sum[:])
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	out.Time = time.Now().UTC()
	if l.file == nil {
		return
	}
	if err := jsonio.WriteLine(l.file, out); err != nil {
		l.onError(err)
	}
}

// hide replaces each stretch of text that secrets cover, also where they overlap.
func hide(text string, secrets []string) string {
	var covered []bool
	cover := func(secret string) {
		for from := 0; secret != ""; {
			next := strings.Index(text[from:], secret)
			if next < 0 {
				return
			}
			start, end := from+next, from+next+len(secret)
			from = end
			if len(secret) < minSecret && (joined(text, start) || joined(text, end)) {
				from = start + 1
				continue
			}
			if covered == nil {
				covered = make([]bool, len(text))
			}
			for i := start; i < end; i++ {
				covered[i] = true
			}
		}
	}
	for _, secret := range secrets {
		cover(secret)
		if strings.Contains(secret, "'") { // as it is quoted in the text of an argv
			cover(strings.ReplaceAll(secret, "'", `'\''`))
		}
	}
	if covered == nil {
		return text
	}
	var out strings.Builder
	for i, isSecret := range covered {
		if !isSecret {
			out.WriteByte(text[i])
		} else if i == 0 || !covered[i-1] {
			out.WriteString(hidden)
		}
	}
	return out.String()
}

// joined reports whether a position is inside a word.
func joined(text string, at int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:at])
	after, _ := utf8.DecodeRuneInString(text[at:])
	return unicode.In(before, unicode.Letter, unicode.Digit) && unicode.In(after, unicode.Letter, unicode.Digit)
}

// Close ends the log. Later entries are dropped.
func (l *Log) Close() error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	file := l.file
	if file == nil {
		return nil
	}
	l.file = nil
	return file.Close()
}
