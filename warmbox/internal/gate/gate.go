// Package gate lets one process of a box join the namespaces of one other box, when the host has asked
// it to. The box's filter hands the host each setns that carries filter.GateMark, and kills for any other.
//
// The process calls setns twice, with a ticket in its last arguments:
//
//  1. With a pidfd of the new box's PID 1. This goes ahead, and puts the process in all of the new box's
//     namespaces at once. It then has every capability there, and each child that it makes is in that box.
//  2. With no namespace, once it has dropped those capabilities. The host checks that it has none, and
//     that the new box is still empty. So none is left to anything that runs there.
//
// The gate cannot see which pidfd is passed. A hostile process can so enter an older box that its own
// hosts, and leave a child with capabilities there. Linux gives it those over that box anyway; the
// child stays under the filter and the watchdog.
package gate

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/supervisor"
)

// Gate serves all the boxes whose processes have one filter. The zero value is ready, and safe for concurrent use.
type Gate struct {
	mu     sync.Mutex // held while a call is answered
	passes map[Ticket]*Pass
}

// Ticket is the fourth and fifth arguments of both calls. Each is a positive C int.
type Ticket [2]uint32

// Destination is the box that a process may join.
type Destination struct {
	Namespaces int // the flags of the first call
	// Prepare is given the process's pid on the host, before it joins.
	Prepare func(pid int) error
	// IsEmpty reports whether the box has no process but PID 1.
	IsEmpty func() bool
}

// Pass lets the first process that shows its ticket through.
type Pass struct {
	Ticket Ticket

	gate    *Gate
	to      Destination
	pid     int
	process *os.File // a pidfd; nil until the first call
	err     error    // nil once the second call has passed
}

var (
	errNotJoined  = errors.New("no process came to the new box")
	errKeptPowers = errors.New("the process that came to the new box did not give up its capabilities")
)

// Issue returns a new pass, which the caller must close.
func (g *Gate) Issue(to Destination) *Pass {
	var random [8]byte
	_, _ = rand.Read(random[:]) // it cannot fail
	ticket := Ticket{binary.NativeEndian.Uint32(random[:]) >> 1, binary.NativeEndian.Uint32(random[4:]) >> 1}
	p := &Pass{Ticket: ticket, gate: g, to: to, err: errNotJoined}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.passes == nil {
		g.passes = map[Ticket]*Pass{}
	}
	g.passes[ticket] = p
	return p
}

// Answer is the supervisor.Handler of setns.
func (g *Gate) Answer(call *supervisor.Call) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	p, namespaces := g.passes[Ticket{uint32(call.Args[3]), uint32(call.Args[4])}], int(int32(call.Args[1]))
	switch {
	case p == nil || p.process != nil && p.pid != call.Thread:
		return unix.EPERM
	case namespaces == p.to.Namespaces:
		return p.join(call)
	case namespaces == 0 && p.process != nil:
		delete(g.passes, p.Ticket)
		if !hasNoCapability(call) || !p.to.IsEmpty() || unix.PidfdSendSignal(int(p.process.Fd()), 0, nil, 0) != nil {
			return unix.EPERM
		}
		p.err = nil
		return nil
	}
	return unix.EPERM
}

// join is called again if a signal restarts the call.
func (p *Pass) join(call *supervisor.Call) error {
	if p.process != nil {
		if unix.PidfdSendSignal(int(p.process.Fd()), 0, nil, 0) != nil { // its number has gone to another
			return unix.EPERM
		}
		return supervisor.Proceed
	}
	fd, err := unix.PidfdOpen(call.Thread, 0)
	if err != nil {
		return err
	}
	if !call.IsWaiting() {
		return errors.Join(unix.ESRCH, unix.Close(fd))
	}
	_ = unix.SetNonblock(fd, true) // so that Go's poller takes it
	p.pid, p.process = call.Thread, os.NewFile(uintptr(fd), "joiner")
	p.err = p.to.Prepare(p.pid)
	if p.err != nil {
		delete(p.gate.passes, p.Ticket)
		return p.err
	}
	p.err = errKeptPowers
	return supervisor.Proceed
}

func hasNoCapability(call *supervisor.Call) bool {
	caller, err := call.OpenCaller()
	if err != nil {
		return false
	}
	defer unix.Close(caller)
	fd, err := unix.Openat(caller, "status", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	file := os.NewFile(uintptr(fd), "status")
	defer file.Close()
	status, _ := io.ReadAll(file) // a line that is missing is a refusal
	for _, set := range []string{"CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"} {
		if parse.ValueOf(string(status), set, ":") != "0000000000000000" {
			return false
		}
	}
	return true
}

// Use ends the pass. If both calls have passed, it returns the process, which is valid until Close.
func (p *Pass) Use() (*os.File, error) {
	p.gate.mu.Lock()
	defer p.gate.mu.Unlock()
	delete(p.gate.passes, p.Ticket)
	return p.process, p.err
}

// Close ends the pass, and kills the process that used it if that is still there.
func (p *Pass) Close() {
	if process, _ := p.Use(); process != nil {
		_ = unix.PidfdSendSignal(int(process.Fd()), unix.SIGKILL, nil, 0)
		process.Close()
	}
}
