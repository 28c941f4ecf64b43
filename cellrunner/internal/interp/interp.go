// Package interp drives one interpreter in a box. It is the only code that speaks the shim protocol
// or touches a box's descriptors.
//
// Ownership: [Start] takes over a box and its three descriptors. Each interpreter has two goroutines
// of its own: the link's reader, and one that waits for the end and then closes the descriptors.
// A request is followed by the goroutine that called Do, which alone signals it.
//
// Lock order: process.mu, then whatever a [Sink] locks.
package interp

import (
	"context"
	"net"
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox"
)

// Interpreter is the life of one interpreter or command. It is safe for concurrent use.
// A rollback ends one Interpreter and begins another in the same box.
type Interpreter interface {
	// Do sends a request and follows it to its reply. If it returns false, the interpreter has ended
	// instead. A second request may be made while a cell runs.
	//
	// If ctx ends, the request is interrupted, and the interpreter is ended two seconds later.
	Do(ctx context.Context, r *Request) (Reply, bool)
	// Freeze forks a frozen copy of the interpreter. A value on abort ends the interpreter instead.
	Freeze(abort <-chan struct{}) (Copy, error)
	// Resume ends the interpreter if it still runs, and wakes one of its copies in its place, which
	// uses the copy up. Output goes to sink until the next cell. After an error, Close is still due.
	Resume(from Copy, sink Sink, abort <-chan struct{}) (Interpreter, Revoked, error)
	// Fork copies the interpreter into a box of its own. No cell may be running. Any number of calls may
	// run at once. The interpreter may have ended after an error.
	Fork(ctx context.Context, to Destination) (Interpreter, Missing, error)
	// Stamp is as [warmbox.Box.Stamp].
	Stamp(paths []string) string
	// Debug starts the debugger. No other request may be open.
	Debug(settings DebugSettings, abort <-chan struct{}) (*DebugLink, error)

	// Spawn starts a program beside the interpreter, whose output goes to sink. Its box must have
	// been started for that.
	Spawn(program warmbox.Program, sink Sink) (*Child, error)
	// Dial is as [warmbox.Box.Dial].
	Dial(ctx context.Context, port int) (net.Conn, error)

	// Hello returns what the shim said of itself. It is zero where there is no shim.
	Hello() Hello
	// Usage samples the box.
	Usage() warmbox.Usage
	// Alive reports whether the interpreter has neither ended nor been told to.
	Alive() bool
	// Wait returns once the processes are gone and their output has been read.
	Wait() Ending
	// Close gives exit handlers up to grace, then ends the box, and returns once it is gone.
	Close(grace time.Duration)
}

// Copy is a frozen copy of an interpreter.
type Copy interface {
	// Lacks says what ran when the copy was made, and is not in it.
	Lacks() Lacks
	// Alive reports whether the copy can still be resumed.
	Alive() bool
	// Discard ends a copy that will not be resumed.
	Discard()
}

// Lacks is the threads that a copy does not hold.
type Lacks struct {
	// Threads are Python's, by name.
	Threads []string `json:"threads"`
	// Libraries had threads of their own, and cannot start them again.
	Libraries []string `json:"libraries"`
}

// Revoked is the files that a resumed copy had open, and can no longer use.
type Revoked struct {
	Changed []string `json:"changed"`
	// Unlocked are those whose lock another process has taken.
	Unlocked []string `json:"unlocked"`
	// Mapped are those of either kind that had a writable map, which is now read-only.
	Mapped []string `json:"mapped"`
}

// Hello is a shim's greeting.
type Hello struct {
	Version      string `json:"version"`
	Shell        string `json:"shell"`
	ShellVersion string `json:"shell_version"`
	// Debugger says that debugpy is installed.
	Debugger bool `json:"debugger"`
	// Template is nil unless Settings.Template asked for it.
	Template *TemplateFacts `json:"template"`

	// The host knows these itself.
	Engine       warmbox.Engine `json:"-"`
	FromTemplate bool           `json:"-"`
}

// Sink takes a request's output, also what its threads and child processes write after the reply.
type Sink interface {
	// Put must not block.
	Put(Output)
	// Deliver follows each batch of output. While it blocks, nothing more is read from the box.
	Deliver()
}

// discard is the Sink of a request whose output nobody wants.
type discard struct{}

func (discard) Put(Output) {}
func (discard) Deliver()   {}
