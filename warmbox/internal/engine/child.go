package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/cgroup"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/gate"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/join"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

const (
	maxDiagnostic = 4096
	// ExitGrace is how long kern gets to clear up and exit by itself.
	ExitGrace = 10 * time.Second
)

// ErrInterrupted is a start that a signal ended before the command ran, so it can be repeated.
var ErrInterrupted = errors.New("the box was interrupted while it started")

// Launch describes the host process behind a box: kern, or the reaper itself.
type Launch struct {
	Path string
	Argv []string
	// BeforeCommand, if set, is called when the box is ready but for its command. It borrows the
	// folder of the box's PID 1 in /proc.
	BeforeCommand func(init int) error

	// Host, if set, is the box to nest this one in.
	Host *Host

	dir        string
	env        []string
	namespaces uintptr
	gated      bool           // the filter is filter.Gated
	cgroups    bool           // kern may put the box in a cgroup
	late       []reaper.Mount // what the engine cannot mount, which the host adds before the command starts
	layer      *join.Layer    // holds some of their sources; may be nil
	groups     *cgroup.Parent // makes the cgroup of the box; may be nil
	caps       cgroup.Caps    // of that cgroup
}

// capped reports whether the box may be in a cgroup of its own.
func (how *Launch) capped() bool { return how.cgroups || how.groups != nil }

// Child is that process, running. It owns its descriptors and two goroutines: run, which ends with
// the process, and drain, which ends with Close.
type Child struct {
	socket     *os.File // to the reaper
	stderr     *os.File
	listener   *os.File      // of the box's filter; nil unless that leaves calls to the host
	gate       *gate.Gate    // nil unless that filter is gated
	init       *os.File      // a pidfd, in place of pid for a nested box
	verdict    int           // where kern says how the box ended, or -1
	group      *cgroup.Group // nil unless the host made the box's cgroup
	exited     chan struct{}
	status     unix.WaitStatus // valid once exited
	diagnostic []byte          // the end of stderr; valid once drained
	drained    chan struct{}

	sending sync.Mutex // held for a whole request

	mu  sync.Mutex // no other lock is taken under it
	pid int        // 0 once it may be reused
}

func spawn(how Launch, spec *reaper.Spec) (*Child, error) {
	c := &Child{verdict: -1, exited: make(chan struct{}), drained: make(chan struct{})}
	var d descriptors
	socket, theirSocket := d.socket()
	stderr, theirStderr := d.pipe()
	files := []uintptr{uintptr(theirSocket), uintptr(theirStderr), uintptr(theirStderr)}
	if how.cgroups {
		var theirs int
		c.verdict, theirs = d.pipe()
		files, how.env = append(files, uintptr(theirs)), append(slices.Clip(how.env), "KERN_STARTED_FD=3")
	}
	if how.capped() {
		d.err = cmp.Or(d.err, unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PASSCRED, 1))
	}
	defer reaper.CloseAll(d.theirs)
	err := d.failure()
	if err == nil && how.groups != nil {
		c.group, err = how.groups.NewGroup()
		if err == nil {
			err = c.group.Cap(how.caps)
		}
	}
	if err == nil && how.Host != nil {
		err = c.nest(how, spec, theirSocket, theirStderr)
	} else if err == nil {
		started := make(chan error)
		go c.run(how, files, started)
		err = <-started
	}
	if err != nil {
		reaper.CloseAll(d.ours)
		c.group.Remove()
		return nil, err
	}
	c.socket, c.stderr = os.NewFile(uintptr(socket), "reaper"), os.NewFile(uintptr(stderr), "diagnostic")
	go c.drain()
	return c, nil
}

// run keeps one thread for the life of the process, because the parent-death signal follows the
// thread that forked.
func (c *Child) run(how Launch, files []uintptr, started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	attributes := &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL, Cloneflags: how.namespaces}
	if how.namespaces != 0 {
		user := layout.User()
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: user.UID, HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: user.GID, HostID: os.Getegid(), Size: 1}}
		// The reaper is not uid 0, so it keeps only these across exec, to build the box with.
		attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_SETPCAP}
	}
	if c.group != nil && how.namespaces != 0 { // kern would leave it, so its box is moved there later
		dir, err := unix.Open(c.group.Dir, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			started <- fmt.Errorf("cannot open the box's cgroup: %w", err)
			return
		}
		attributes.UseCgroupFD, attributes.CgroupFD = true, dir
	}
	// VS Code interrupts by signalling every descendant of a kernel. kern inherits this mask.
	interrupt, before := unix.Sigset_t{Val: [16]uint64{1 << (unix.SIGINT - 1)}}, unix.Sigset_t{}
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &interrupt, &before)
	pid, err := syscall.ForkExec(how.Path, how.Argv, &syscall.ProcAttr{Dir: how.dir, Env: how.env, Files: files, Sys: attributes})
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	if attributes.UseCgroupFD {
		_ = unix.Close(attributes.CgroupFD)
	}
	if err != nil {
		action := "run " + how.Path
		if how.namespaces != 0 {
			action = "create namespaces"
		}
		started <- explain(fmt.Sprintf("cannot %s: %v", action, err))
		return
	}
	c.pid = pid
	started <- nil

	var info unix.Siginfo
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOWAIT, nil)
	}
	c.mu.Lock()
	c.pid = 0
	c.mu.Unlock()
	_, _ = unix.Wait4(pid, &c.status, unix.WNOHANG, nil)
	close(c.exited)
}

func (c *Child) drain() {
	defer close(c.drained)
	buffer := make([]byte, 1024)
	for {
		n, err := c.stderr.Read(buffer)
		c.diagnostic = append(c.diagnostic, buffer[:n]...)
		c.diagnostic = c.diagnostic[max(0, len(c.diagnostic)-maxDiagnostic):]
		if err != nil {
			return
		}
	}
}

// kill ends the process and its helpers, such as a download that kern started.
func (c *Child) kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pid != 0 {
		_ = unix.Kill(-c.pid, unix.SIGKILL)
	} else if c.init != nil {
		_ = c.KillNested()
	}
}

// Send gives the reaper a request.
func (c *Child) Send(request reaper.Request) error { return c.sendWith(request, nil) }

// Receive waits for the reaper's next event. An error means that no more will come.
func (c *Child) Receive() (reaper.Event, error) {
	var message [reaper.EventSize]byte
	if _, err := io.ReadFull(c.socket, message[:]); err != nil {
		return nil, err
	}
	return reaper.DecodeEvent(message)
}

// StopReceiving makes Receive fail soon, even if a helper of kern's still holds the socket.
func (c *Child) StopReceiving() { _ = c.socket.SetReadDeadline(time.Now().Add(time.Second)) }

// Disconnect closes the socket, which makes the reaper exit.
func (c *Child) Disconnect() { _ = c.socket.Close() }

// Wait returns when the process has gone, and kills it after ExitGrace. The kernel may keep even a
// killed process for any length of time, so a caller needs a limit of its own.
func (c *Child) Wait() {
	timer := time.AfterFunc(ExitGrace, c.kill)
	defer timer.Stop()
	<-c.exited
}

// WasKilled reports, after Wait, whether a signal ended the process.
func (c *Child) WasKilled() bool { return c.status.Signaled() }

// Close disconnects, waits as Wait does, closes the descriptors, and removes the cgroup.
func (c *Child) Close() {
	c.Disconnect()
	c.Wait()
	c.stderr.Close()
	c.listener.Close()
	c.init.Close()
	<-c.drained
	reaper.CloseAll([]int{c.verdict})
	c.group.Remove()
}

// ReportedOOM reads kern's last word, which outlasts the cgroup. Its third byte is 1 after a kill for memory.
func (c *Child) ReportedOOM() bool {
	if c.verdict < 0 {
		return false
	}
	var verdict [4]byte
	n, _ := unix.Read(c.verdict, verdict[:])
	return n >= 3 && verdict[2] == 1
}
