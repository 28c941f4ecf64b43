package interp

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
)

// DebugSettings are the fields of a shim's debug frame.
type DebugSettings struct {
	// Folder holds a file for each cell, named by the cell's hash under Seed.
	Folder string `json:"folder"`
	Seed   uint32 `json:"seed"`
	// Workspace is its real path, by which front ends know its files.
	Workspace string `json:"workspace"`
	// MaxMessage bounds one message from the debugger, in bytes.
	MaxMessage int `json:"max_message"`
}

// DebugLink carries messages, which are lines of JSON, to and from an interpreter's debugger.
// Receive is for one goroutine; the other methods are safe for concurrent use.
type DebugLink struct {
	process *process
	socket  *os.File
	lines   *bufio.Scanner
}

func (p *process) Debug(settings DebugSettings, abort <-chan struct{}) (*DebugLink, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	link := &DebugLink{process: p, socket: os.NewFile(uintptr(pair[0]), "debugger")}
	x := p.send(&Request{Message: control{shimlink.Debug, settings}, Timeout: helloTimeout, Abort: abort}, pair[1])
	closeDescriptors(pair[1])
	var reply struct {
		Error any `json:"error"`
	}
	if !p.await(p.opts.Life, x) || decodeFields(x.fields, &reply) != nil {
		reply.Error = "the interpreter did not answer"
	}
	if reply.Error != nil {
		link.Close()
		return nil, fmt.Errorf("%.500v", reply.Error)
	}
	link.lines = bufio.NewScanner(link.socket)
	link.lines.Buffer(nil, settings.MaxMessage)
	return link, nil
}

// Send waits until the debugger has room for the message, or the link is closed.
func (l *DebugLink) Send(message any) error {
	_, err := l.socket.Write(append(marshal(message), '\n'))
	return err
}

// Receive decodes the next message. After an error, there are no more.
func (l *DebugLink) Receive(into any) error {
	if !l.lines.Scan() {
		return errors.Join(errors.New("the debugger has ended"), l.lines.Err())
	}
	return unmarshal(l.lines.Bytes(), into)
}

// HoldDeadlines says that the code is stopped, so that no request's time runs. resume is the message
// that lets it run again, which follows any interrupt. With nil, the code runs.
func (l *DebugLink) HoldDeadlines(resume any) {
	if resume == nil {
		l.process.hold.set(nil)
		return
	}
	l.process.hold.set(sync.OnceFunc(func() {
		go func() { _ = l.Send(resume) }() // it fails only if the session is over
	}))
}

// Close makes the debugger drop its breakpoints and let the code run.
func (l *DebugLink) Close() { l.socket.Close() }

// hold says whether an interpreter's deadlines stand still.
type hold struct {
	mu      sync.Mutex
	release func()        // nil unless they do
	changed chan struct{} // closed at the next change; nil until someone watches
}

func (h *hold) set(release func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.changed != nil {
		close(h.changed)
	}
	h.release, h.changed = release, nil
}

// watch returns what asks the debugger to let stopped code run, or nil if the code is not stopped.
func (h *hold) watch() (release func(), changed <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.changed == nil {
		h.changed = make(chan struct{})
	}
	return h.release, h.changed
}
