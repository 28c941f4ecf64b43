package warmbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

const (
	maxDiagnostic = 4096
	// exitGrace is how long kern gets to clear up and exit by itself.
	exitGrace = 10 * time.Second
	// maxStartTries bounds the starts of one box that end in errReaperInterrupted.
	maxStartTries = 3
)

// errReaperInterrupted is a start that a signal ended before the command ran, so it can be repeated.
// Go's runtime unblocks SIGINT before the reaper can drop it, and as PID 1 then exits 2 in silence.
var errReaperInterrupted = errors.New("the box was interrupted while it started")

// launch describes the host process behind a box: kern, or the reaper itself.
type launch struct {
	path, dir  string
	argv, env  []string
	namespaces uintptr
	cgroups    bool // kern may put the box in a cgroup
}

// child is that process, running.
type child struct {
	socket     *os.File // to the reaper
	stderr     *os.File
	verdict    int // where kern says how the box ended, or -1
	exited     chan struct{}
	status     unix.WaitStatus // valid once exited
	diagnostic []byte          // the end of stderr; valid once drained
	drained    chan struct{}

	mu  sync.Mutex
	pid int // 0 once it may be reused
}

// descriptors collects the two ends of channels, so that one check covers all and none leaks.
type descriptors struct {
	ours, theirs []int
	err          error
}

func (d *descriptors) keep(ends [2]int, err error) (ours, theirs int) {
	if err != nil {
		d.err = cmp.Or(d.err, err)
		return -1, -1
	}
	d.ours, d.theirs = append(d.ours, ends[0]), append(d.theirs, ends[1])
	d.err = cmp.Or(d.err, unix.SetNonblock(ends[0], true))
	return ends[0], ends[1]
}

func (d *descriptors) pipe() (ours, theirs int) {
	var ends [2]int
	err := unix.Pipe2(ends[:], unix.O_CLOEXEC)
	return d.keep(ends, err)
}

func (d *descriptors) socket() (ours, theirs int) {
	return d.keep(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
}

func (d *descriptors) failure() error {
	if d.err == nil {
		return nil
	}
	return fmt.Errorf("cannot make the box's channels (see `ulimit -n`): %w", d.err)
}

func spawn(how launch) (*child, error) {
	c := &child{verdict: -1, exited: make(chan struct{}), drained: make(chan struct{})}
	var d descriptors
	socket, theirSocket := d.socket()
	stderr, theirStderr := d.pipe()
	files := []uintptr{uintptr(theirSocket), uintptr(theirStderr), uintptr(theirStderr)}
	if how.cgroups {
		var theirs int
		c.verdict, theirs = d.pipe()
		files, how.env = append(files, uintptr(theirs)), append(slices.Clip(how.env), "KERN_STARTED_FD=3")
		d.err = cmp.Or(d.err, unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PASSCRED, 1))
	}
	defer reaper.CloseAll(d.theirs)
	err := d.failure()
	if err == nil {
		started := make(chan error)
		go c.run(how, files, started)
		err = <-started
	}
	if err != nil {
		reaper.CloseAll(d.ours)
		return nil, err
	}
	c.socket, c.stderr = os.NewFile(uintptr(socket), "reaper"), os.NewFile(uintptr(stderr), "diagnostic")
	go c.drain()
	return c, nil
}

// run keeps one thread for the life of the process, because the parent-death signal follows the
// thread that forked.
func (c *child) run(how launch, files []uintptr, started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	attributes := &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL, Cloneflags: how.namespaces}
	if how.namespaces != 0 {
		attributes.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	// VS Code interrupts by signalling every descendant of a kernel. kern inherits this mask.
	interrupt, before := unix.Sigset_t{Val: [16]uint64{1 << (unix.SIGINT - 1)}}, unix.Sigset_t{}
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &interrupt, &before)
	pid, err := syscall.ForkExec(how.path, how.argv, &syscall.ProcAttr{Dir: how.dir, Env: how.env, Files: files, Sys: attributes})
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	if err != nil {
		action := "run " + how.path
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

func (c *child) drain() {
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
func (c *child) kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pid != 0 {
		_ = unix.Kill(-c.pid, unix.SIGKILL)
	}
}

// wait returns when the process has gone, and kills it if it lingers.
func (c *child) wait() {
	timer := time.AfterFunc(exitGrace, c.kill)
	defer timer.Stop()
	<-c.exited
}

func (c *child) close() {
	c.socket.Close()
	c.wait()
	c.stderr.Close()
	<-c.drained
	reaper.CloseAll([]int{c.verdict})
}

// greeting is the reaper's answer to a Spec.
type greeting struct {
	mainPid int   // as the box sees it
	initPid int   // as the host sees it; known only where cgroups may apply
	handles []int // in the order of reaper.StartedProc and the rest
}

// greet sends spec and waits for the command to start. After an error, c is closed.
func (c *child) greet(ctx context.Context, spec *reaper.Spec, files []int) (greeting, error) {
	stop := context.AfterFunc(ctx, func() { _ = c.socket.SetDeadline(time.Unix(1, 0)) })
	g, err := c.exchange(spec.Encode(), files)
	if !stop() {
		reaper.CloseAll(g.handles)
		c.abandon()
		return g, context.Cause(ctx)
	}
	if err == nil {
		return g, nil
	}
	reaper.CloseAll(g.handles)
	c.socket.Close()
	c.wait()
	_ = c.stderr.SetReadDeadline(time.Now().Add(time.Second)) // a helper of kern's may still hold it
	<-c.drained
	c.close()
	said := strings.ToValidUTF8(string(bytes.TrimSpace(c.diagnostic)), "?")
	if exitOf(c.status).Code == 2 && onlyWarnings(said) {
		return g, errReaperInterrupted
	}
	if said == "" {
		said = fmt.Sprintf("the engine ended with status %d and no message (%v)", exitOf(c.status).Code, err)
	}
	return g, explain(said)
}

// onlyWarnings reports whether a diagnostic holds nothing but what kern also says of a good start.
func onlyWarnings(said string) bool {
	for line := range strings.Lines(said) {
		if !strings.HasPrefix(line, "kern: warning:") && !strings.HasPrefix(line, "kern: note:") {
			return false
		}
	}
	return true
}

// abandon ends a start. The reaper exits when its socket closes, which lets kern clear up, but
// kern may be far from starting it, as when it pulls an image.
func (c *child) abandon() {
	c.socket.Close()
	select {
	case <-c.exited:
	case <-time.After(50 * time.Millisecond):
		c.kill()
		defer clearKernLeftovers()
	}
	c.close()
}

func (c *child) exchange(message []byte, files []int) (g greeting, err error) {
	raw, err := c.socket.SyscallConn()
	if err != nil {
		return g, err
	}
	var n, controlLen int
	var callErr error
	done := func() bool { return !errors.Is(callErr, unix.EAGAIN) }
	err = raw.Write(func(fd uintptr) bool {
		n, callErr = unix.SendmsgN(int(fd), message, unix.UnixRights(files...), nil, unix.MSG_NOSIGNAL)
		return done()
	})
	if err = cmp.Or(err, callErr); err == nil && n < len(message) {
		_, err = c.socket.Write(message[n:])
	}
	if err != nil {
		return g, err
	}
	var event [reaper.EventSize]byte
	control := make([]byte, unix.CmsgSpace(4*reaper.StartedCount)+unix.CmsgSpace(unix.SizeofUcred))
	err = raw.Read(func(fd uintptr) bool {
		n, controlLen, _, _, callErr = unix.Recvmsg(int(fd), event[:], control, unix.MSG_CMSG_CLOEXEC)
		return done()
	})
	if err = cmp.Or(err, callErr); err != nil {
		return g, err
	}
	g.handles, g.initPid = reaper.ParseControl(control[:controlLen])
	started := reaper.DecodeEvent(event)
	if n != len(event) || started.Kind != reaper.Started {
		return g, io.ErrUnexpectedEOF
	}
	if len(g.handles) < reaper.StartedSysV {
		return g, unix.EMFILE
	}
	g.mainPid = started.Pid
	return g, nil
}
