package engine

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/foldermode"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/gate"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/join"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/script"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/supervisor"
)

// Family is an outermost box and all that are nested in it, at any depth. Their interpreters descend from
// one process, and so have one filter and one gate. It is safe for concurrent use.
type Family struct {
	Gate *gate.Gate

	outermost *join.Box
	mu        sync.Mutex // held while a request is sent
	builder   *Child     // nil until a box is nested; it has only a socket and a pid
}

// NewFamily returns nil if the box of c has no gate. The caller closes the result once that box has ended.
func NewFamily(c *Child, box *join.Box) *Family {
	if c.gate == nil {
		return nil
	}
	return &Family{Gate: c.gate, outermost: box}
}

// Host is a box of a family, in which to nest another.
type Host struct {
	Family      *Family
	IsOutermost bool
	Open        func(name string) (int, error) // opens a file of its PID 1
}

// ask gives the builder a request. It starts another if that one has been killed.
func (f *Family) ask(request *reaper.Nest, files []int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.builder != nil && f.builder.sendWith(request, files) == nil {
		return nil
	}
	f.stopBuilder()
	var d descriptors
	ours, theirs := d.socket()
	defer reaper.CloseAll(d.theirs)
	pid, err := 0, d.failure()
	if err == nil {
		pid, err = f.outermost.StartBuilder(theirs)
	}
	if err != nil {
		reaper.CloseAll(d.ours)
		return fmt.Errorf("cannot start the builder of nested boxes: %w", err)
	}
	f.builder = &Child{socket: os.NewFile(uintptr(ours), "builder"), pid: pid}
	return f.builder.sendWith(request, files)
}

func (f *Family) stopBuilder() {
	if f.builder != nil {
		f.builder.Disconnect()
		_ = unix.Kill(f.builder.pid, unix.SIGKILL) // it has not been reaped, so the number is still its own
		script.Reap(f.builder.pid)
	}
	f.builder = nil
}

// Close ends the builder. f may be nil.
func (f *Family) Close() {
	if f != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.stopBuilder()
	}
}

// supervise answers the calls that the box's filter leaves to the host.
func (c *Child) supervise(listener int, gated bool) {
	door := new(gate.Gate)
	if gated {
		c.gate = door
	}
	c.listener = supervisor.Serve(listener, func(call *supervisor.Call) error {
		if call.Number == unix.SYS_SETNS {
			return door.Answer(call)
		}
		return foldermode.Answer(call)
	})
}

// nest asks the builder for the box. Its answers come on the reaper's socket.
func (c *Child) nest(how Launch, spec *reaper.Spec, socket, stderr int) error {
	request := &reaper.Nest{Spec: *spec, Namespaces: int(how.namespaces), InFirst: how.Host.IsOutermost}
	request.Argv, request.Env = nil, nil // the builder serves every user, and so gets no secret
	if c.group != nil {
		request.Cgroup = c.group.Dir
	}
	files := []int{socket, stderr}
	for _, kind := range []string{"user", "pid"} {
		namespace, err := how.Host.Open("ns/" + kind)
		if err != nil {
			return fmt.Errorf("cannot open the namespaces of the box to fork: %w", err)
		}
		defer unix.Close(namespace)
		files = append(files, namespace)
	}
	return how.Host.Family.ask(request, files)
}

// awaitBirth takes the pidfd of a nested box's PID 1, and returns the answer after that.
func (c *Child) awaitBirth() (answer, error) {
	got, err := c.readAnswer()
	if got.event != (reaper.Born{}) || len(got.files) != 1 {
		close(c.exited)
		return got, err
	}
	_ = unix.SetNonblock(got.files[0], true) // so that Go's poller takes it
	c.mu.Lock()
	c.init = os.NewFile(uintptr(got.files[0]), "init")
	c.mu.Unlock()
	go func() {
		defer close(c.exited)
		_ = AwaitExit(c.init) // it has no deadline, and is closed only afterwards
	}()
	return c.readAnswer()
}

// AwaitExit waits for the process of a non-blocking pidfd, up to the file's read deadline.
func AwaitExit(process *os.File) error {
	raw, err := process.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Read(func(fd uintptr) bool {
		for {
			n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			if !errors.Is(err, unix.EINTR) {
				return n > 0
			}
		}
	})
}

// await reads one event, which must be that.
func (c *Child) await(want reaper.Event) error {
	got, err := c.readAnswer()
	reaper.CloseAll(got.files)
	if err == nil && got.event != want {
		err = io.ErrUnexpectedEOF
	}
	return err
}

// initPid returns a nested box's Started.InitPid.
func (c *Child) initPid(how Launch) int {
	if !how.capped() {
		return 0
	}
	pid, _ := strconv.Atoi(parse.ValueOf(hostfs.ReadSmall("/proc/self/fdinfo/"+strconv.Itoa(c.Door())), "Pid", ":"))
	return max(pid, 0)
}

// KillNested sends SIGKILL to the PID 1 of a nested box. It may be called along with Close.
func (c *Child) KillNested() error {
	raw, err := c.init.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	err = raw.Control(func(fd uintptr) { failure = unix.PidfdSendSignal(int(fd), unix.SIGKILL, nil, 0) })
	return errors.Join(err, failure)
}

// Door returns the pidfd by which a process joins a nested box. It is valid until Close.
func (c *Child) Door() (fd int) {
	if raw, err := c.init.SyscallConn(); err == nil {
		_ = raw.Control(func(own uintptr) { fd = int(own) })
	}
	return fd
}

// Namespaces returns those that the box has to itself, as clone flags.
func (how *Launch) Namespaces() int { return int(how.namespaces) }

// Take moves a process of the host's into the box's cgroup, if it has one.
func (c *Child) Take(pid int) error {
	if c.group == nil {
		return nil
	}
	return c.group.Take(pid)
}
