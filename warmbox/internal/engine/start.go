package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Started is a box whose command runs. The caller owns Child and every descriptor.
type Started struct {
	Child   *Child
	Streams reaper.Streams // the host's ends, non-blocking
	Handles reaper.Handles
	MainPid int // the command, as the box sees it
	InitPid int // the reaper, as the host sees it; 0 where no cgroup can cap the box
}

// Start runs how, sends spec to the reaper, and returns once the command has been executed. With
// control, the command gets a control socket. ctx bounds only the start.
func Start(ctx context.Context, how Launch, spec *reaper.Spec, control bool) (Started, error) {
	var d descriptors
	ours, theirs := reaper.Streams{Control: -1}, reaper.Streams{Control: -1}
	ours.Stdout, theirs.Stdout = d.pipe()
	ours.Stderr, theirs.Stderr = d.pipe()
	if control {
		ours.Control, theirs.Control = d.socket()
	}
	defer reaper.CloseAll(d.theirs)
	var c *Child
	var started Started
	err := d.failure()
	if err == nil {
		c, err = spawn(how)
	}
	if err == nil {
		started, err = c.handshake(ctx, spec, theirs)
	}
	if err != nil {
		reaper.CloseAll(d.ours)
		return Started{}, err
	}
	started.Child, started.Streams = c, ours
	return started, nil
}

// handshake sends spec and waits for the command to start. After an error, c is closed.
func (c *Child) handshake(ctx context.Context, spec *reaper.Spec, streams reaper.Streams) (Started, error) {
	stop := context.AfterFunc(ctx, func() { _ = c.socket.SetDeadline(time.Unix(1, 0)) })
	started, err := c.exchange(reaper.EncodeRequest(spec), streams.List())
	if !stop() {
		if err == nil {
			reaper.CloseAll(started.Handles.List())
		}
		c.abandon()
		return Started{}, context.Cause(ctx)
	}
	if err != nil {
		return Started{}, c.startFailure(err)
	}
	return started, nil
}

// startFailure closes c, and returns the engine's own account of a handshake that ended in err.
func (c *Child) startFailure(err error) error {
	c.Disconnect()
	closed := Finishes(GiveUpAfter, func() {
		c.Wait()
		_ = c.stderr.SetReadDeadline(time.Now().Add(time.Second)) // a helper of kern's may still hold it
		<-c.drained
		c.Close()
	})
	if !closed {
		return fmt.Errorf("the engine failed (%w), and does not exit though it was killed", err)
	}
	code := c.status.ExitStatus()
	if c.status.Signaled() {
		code = 128 + int(c.status.Signal())
	}
	said := strings.ToValidUTF8(string(bytes.TrimSpace(c.diagnostic)), "?")
	if code == 2 && onlyWarnings(said) {
		return ErrInterrupted
	}
	if said == "" {
		said = fmt.Sprintf("the engine ended with status %d and no message (%v)", code, err)
	}
	return explain(said)
}

// GiveUpAfter is how long to wait for a killed box. The kernel keeps a process for as long as it
// waits on a file system that does not answer, or a debugger holds it.
const GiveUpAfter = ExitGrace + 5*time.Second

// Finishes runs cleanUp in a goroutine, and reports whether it returned within limit. If not, the
// goroutine carries on, and ends when the kernel lets the box's processes go.
func Finishes(limit time.Duration, cleanUp func()) bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		cleanUp()
	}()
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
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
func (c *Child) abandon() {
	c.Disconnect()
	select {
	case <-c.exited:
	case <-time.After(50 * time.Millisecond):
		c.kill()
		defer clearKernLeftovers()
	}
	Finishes(GiveUpAfter, c.Close)
}

// exchange sends one message with descriptors, and reads the answer. After an error it holds none.
func (c *Child) exchange(message []byte, files []int) (Started, error) {
	raw, err := c.socket.SyscallConn()
	if err != nil {
		return Started{}, err
	}
	var n, controlLen int
	var callErr error
	done := func() bool { return !errors.Is(callErr, unix.EAGAIN) }
	err = raw.Write(func(fd uintptr) bool {
		n, callErr = unix.SendmsgN(int(fd), message, unix.UnixRights(files...), nil, unix.MSG_NOSIGNAL)
		return done()
	})
	err = cmp.Or(err, callErr)
	if err == nil && n < len(message) {
		_, err = c.socket.Write(message[n:])
	}
	if err != nil {
		return Started{}, err
	}
	var event [reaper.EventSize]byte
	control := make([]byte, unix.CmsgSpace(4*reaper.MaxHandles)+unix.CmsgSpace(unix.SizeofUcred))
	err = raw.Read(func(fd uintptr) bool {
		n, controlLen, _, _, callErr = unix.Recvmsg(int(fd), event[:], control, unix.MSG_CMSG_CLOEXEC)
		return done()
	})
	err = cmp.Or(err, callErr)
	if err != nil {
		return Started{}, err
	}
	received, sender := reaper.ParseControl(control[:controlLen])
	answer, _ := reaper.DecodeEvent(event)
	started, ok := answer.(reaper.Started)
	handles, complete := reaper.HandlesOf(received)
	switch {
	case n != len(event) || !ok:
		err = io.ErrUnexpectedEOF
	case !complete:
		err = unix.EMFILE
	default:
		return Started{Handles: handles, MainPid: started.Pid, InitPid: sender}, nil
	}
	reaper.CloseAll(received)
	return Started{}, err
}
