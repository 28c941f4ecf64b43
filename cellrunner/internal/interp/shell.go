package interp

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

const (
	// leaveSignal makes a shell drop its cell. It is repeated, since it may come before the cell has begun.
	leaveSignal = syscall.SIGURG
	leaveEvery  = 50 * time.Millisecond
	// shellGrace is how long a shell gets to answer once the processes of its cell have been killed.
	shellGrace = 3 * time.Second
)

// Shell is a lasting shell in an interpreter's box. It takes one request at a time.
type Shell struct {
	child   *Child
	record  *language.Shell
	saved   string // the file in which it leaves its state when it exits
	lastID  uint64
	answers chan shellAnswer
	set     map[string]bool // the variables of Code.Env that it has been given

	// Inherited says that it has the state of the shell before it.
	Inherited bool
}

type shellAnswer struct {
	id     uint64
	status int
}

// ShellReply is how a cell went in a shell.
type ShellReply struct {
	// Disk is set if the cell has taken the workspace past its limit.
	Disk     *warmbox.DiskBreach
	ExitCode int
	// Interrupted says that the cell was cut short, and Late that its deadline did that.
	Interrupted, Late bool
	// End is nil unless the shell has ended.
	End *ChildEnding
}

// Transcript is a Sink that keeps the start of a request's text.
type Transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

// Put drops what comes after the first mebibyte.
func (t *Transcript) Put(output Output) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.text.Len() < 1<<20 {
		t.text.WriteString(output.Text)
	}
}

// Deliver does nothing.
func (*Transcript) Deliver() {}

func (t *Transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// StartShell starts the shell of l beside host. before is the shell that it replaces, or nil.
// A value on abort ends the start.
func StartShell(ctx context.Context, host Interpreter, l *language.Language, before *Shell, abort <-chan struct{}) (*Shell, error) {
	said := &Transcript{}
	child, err := host.Spawn(warmbox.Program{Argv: append([]string{l.Program}, l.Shell.Args...), Duplex: true}, said)
	if err != nil {
		return nil, err
	}
	s := &Shell{child: child, record: l.Shell, saved: "/tmp/.kern-shell-" + rand.Text(), answers: make(chan shellAnswer), set: map[string]bool{}}
	if before != nil && before.child.host == child.host {
		s.saved = before.saved
	}
	go s.listen()
	s.lastID++
	input := s.record.Start(s.lastID, child.host.opts.ShimDir+"/"+l.Name, s.saved)
	reply := s.follow(context.WithoutCancel(ctx), &Request{Timeout: helloTimeout, Abort: abort}, input, child.spawned.Tag)
	switch {
	case reply.End != nil && reply.End.WithHost:
		return nil, warmbox.ErrEnded
	case reply.End != nil:
		return nil, errors.New(strings.TrimSpace(fmt.Sprintf("The shell did not start. %s %.2000s", reply.End.What, said)))
	}
	s.Inherited = reply.ExitCode == 0
	return s, nil
}

// listen passes on the shell's answers until it ends. Any other line is a cell's mistake, and is dropped.
func (s *Shell) listen() {
	for lines := bufio.NewReader(s.child.input); ; {
		line, _, err := lines.ReadLine()
		if err != nil {
			return
		}
		var answer shellAnswer
		if _, err := fmt.Sscanf(string(line), "%d %d", &answer.id, &answer.status); err != nil {
			continue
		}
		select {
		case s.answers <- answer:
		case <-s.child.spawned.Done():
			return
		}
	}
}

// Alive reports whether the shell can take a cell.
func (s *Shell) Alive() bool { return s.child.host.Alive() && !isClosed(s.child.spawned.Done()) }

// Do runs the *Code of r. Its deadline, an interrupt and the end of ctx each end the cell and the
// processes that it started, and leave the shell unless that does not answer.
func (s *Shell) Do(ctx context.Context, r *Request) ShellReply {
	code := r.Message.(*Code)
	variables := map[string]string{}
	for name, value := range code.Env {
		if !s.set[name] {
			s.set[name], variables[name] = true, value
		}
	}
	s.child.host.box.Reguard()
	s.child.flush() // what earlier cells' jobs wrote is theirs
	before := s.child.sink.Swap(&r.Sink)
	if code.Silent {
		defer s.child.sink.Store(before)
	}
	s.lastID++
	tag := s.child.host.box.NewTag()
	checkDisk := s.child.host.box.CheckDisk()
	reply := s.follow(ctx, r, s.record.Cell(s.lastID, uint64(tag), variables, code.Source), tag)
	var killed bool
	reply.Disk, killed = checkDisk()
	if killed && reply.End == nil {
		end := s.child.wait()
		reply.End = &end
	}
	return reply
}

// follow sends input, and waits for the answer to the last id.
func (s *Shell) follow(ctx context.Context, r *Request, input string, tag warmbox.Tag) (reply ShellReply) {
	box, shell := s.child.host.box, s.child.spawned.Process
	defer box.HoldBusy()()
	go func() { _, _ = s.child.input.WriteString(input) }() // a shell that does not read it misses its deadline
	if r.OnSent != nil {
		r.OnSent()
	}
	deadline, again := time.NewTimer(r.Timeout), time.NewTimer(r.Timeout)
	defer deadline.Stop()
	again.Stop()
	var since time.Time
	insist := func() {
		shell.Signal(leaveSignal)
		switch waited := time.Since(since); {
		case waited > interruptGrace+shellGrace:
			shell.Signal(syscall.SIGKILL)
		case waited > interruptGrace:
			box.SignalTagged(tag, syscall.SIGKILL, shell)
			shell.Signal(syscall.SIGCONT)
		}
		again.Reset(leaveEvery)
	}
	interrupt := func() {
		if !reply.Interrupted {
			reply.Interrupted, since = true, time.Now()
		}
		insist()
		box.SignalTagged(tag, syscall.SIGINT, shell)
	}
	defer func() {
		if reply.Interrupted {
			box.KillTagged(tag, shell)
		}
		s.child.flush()
	}()
	for cancelled := ctx.Done(); ; {
		select {
		case answer := <-s.answers:
			if answer.id == s.lastID {
				reply.ExitCode = answer.status & 255
				return reply
			}
		case <-shell.Done():
			end := s.child.wait()
			reply.End, reply.ExitCode = &end, shell.Exit().Code
			return reply
		case <-r.Abort:
			reply.Interrupted = true
			shell.Signal(syscall.SIGKILL)
		case <-r.Interrupt:
			interrupt()
		case <-cancelled:
			cancelled = nil
			interrupt()
		case <-deadline.C:
			if !reply.Interrupted {
				reply.Late = true
				interrupt()
			}
		case <-again.C:
			insist()
		}
	}
}
