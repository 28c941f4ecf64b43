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

	"github.com/kern-kernel/kern-kernel/warmbox/internal/cgroup"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Started is a box whose command runs. The caller owns Child and every descriptor.
type Started struct {
	Child   *Child
	Streams reaper.Streams // the host's ends, non-blocking
	Handles reaper.Handles
	// Guest holds the other ends, for the process that is to come to a nested box.
	Guest   reaper.Streams
	MainPid int // the command, as the box sees it
	Spawner int // a process of the box's own that starts more programs, or 0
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
	spec.Pause, spec.Capped = how.BeforeCommand != nil || len(how.late) > 0, how.capped()
	var c *Child
	var started Started
	err := d.failure()
	if err == nil {
		c, err = spawn(how, spec)
	}
	if err == nil {
		started, err = c.handshake(ctx, how, spec, theirs)
	}
	if err == nil && how.Host != nil {
		started.Guest = theirs
	} else {
		reaper.CloseAll(d.theirs)
	}
	if err != nil {
		reaper.CloseAll(d.ours)
		return Started{}, err
	}
	started.Child, started.Streams = c, ours
	return started, nil
}

// handshake sends spec and waits for the command to start. After an error, c is closed.
func (c *Child) handshake(ctx context.Context, how Launch, spec *reaper.Spec, streams reaper.Streams) (Started, error) {
	stop := context.AfterFunc(ctx, func() { _ = c.socket.SetDeadline(time.Unix(1, 0)) })
	started, err := c.converse(ctx, how, spec, streams)
	if !stop() {
		if err == nil {
			reaper.CloseAll(started.Handles.List())
		}
		c.abandon()
		return Started{}, context.Cause(ctx)
	}
	if own, ok := errors.AsType[hostFailure](err); ok {
		c.abandon()
		return Started{}, explain(own.Error())
	} else if err != nil {
		return Started{}, c.startFailure(err)
	}
	return started, nil
}

// startFailure closes c, and returns the engine's own account of a handshake that ended in err.
func (c *Child) startFailure(err error) error {
	c.Disconnect()
	starved := c.group != nil && cgroup.Kills(c.group.Dir) > 0
	closed := Finishes(GiveUpAfter, func() {
		c.Wait()
		_ = c.stderr.SetReadDeadline(time.Now().Add(time.Second)) // a helper of kern's may still hold it
		<-c.drained
		c.Close()
	})
	if !closed {
		return fmt.Errorf("the engine failed (%w), and does not exit though it was killed", err)
	}
	if starved {
		return errors.New("the box passed its memory limit before its command could start; raise it with --memory")
	}
	code := c.status.ExitStatus()
	if c.status.Signaled() {
		code = 128 + int(c.status.Signal())
	}
	said := strings.ToValidUTF8(string(bytes.TrimSpace(c.diagnostic)), "?")
	if code == reaper.ExitInterrupted && onlyWarnings(said) {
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

// hostFailure is a start that failed on the host's side, so that the engine has no account of it.
type hostFailure struct{ error }

// converse takes the reaper from its Spec to Started. After an error it holds no descriptor.
func (c *Child) converse(ctx context.Context, how Launch, spec *reaper.Spec, streams reaper.Streams) (Started, error) {
	var got answer
	var err error
	if how.Host != nil {
		got, err = c.awaitBirth()
	} else {
		got, err = c.exchange(spec, streams.List())
	}
	if _, paused := got.event.(reaper.Paused); paused && len(got.files) == 1 {
		starter, finishErr := c.finish(ctx, how, spec, got.files[0], got.sender)
		defer reaper.CloseAll(append(starter, got.files[0]))
		if finishErr != nil {
			return Started{}, hostFailure{finishErr}
		}
		got, err = c.exchange(&reaper.Resume{}, starter)
	}
	if _, filtered := got.event.(reaper.Filtered); filtered {
		if len(got.files) != 1 {
			return Started{}, hostFailure{fmt.Errorf("cannot take the listener of the box's filter: %w", unix.EMFILE)}
		}
		c.supervise(got.files[0], how.gated)
		got, err = c.readAnswer()
	}
	started, ok := got.event.(reaper.Started)
	handles, complete := reaper.HandlesOf(got.files, spec)
	switch {
	case err != nil:
	case got.event == nil:
		err = io.ErrUnexpectedEOF
	case !ok || !complete:
		err = unix.EMFILE
	case how.Host != nil:
		err = c.await(reaper.Executed{})
		if err == nil {
			return Started{Handles: handles, InitPid: c.initPid(how)}, nil
		}
	default:
		return Started{Handles: handles, MainPid: started.Pid, Spawner: started.Spawner, InitPid: got.sender}, nil
	}
	reaper.CloseAll(got.files)
	return Started{}, err
}

// answer is an event of the reaper's, or nil, with the descriptors that came with it.
type answer struct {
	event  reaper.Event
	files  []int
	sender int
}

// maxAnswerFiles is more than any event comes with.
const maxAnswerFiles = 16

// exchange sends one request with descriptors, and reads the answer.
func (c *Child) exchange(request reaper.Request, files []int) (answer, error) {
	if err := c.sendWith(request, files); err != nil {
		return answer{}, err
	}
	return c.readAnswer()
}

func (c *Child) readAnswer() (answer, error) {
	raw, err := c.socket.SyscallConn()
	if err != nil {
		return answer{}, err
	}
	var n, controlLen int
	var callErr error
	var event [reaper.EventSize]byte
	control := make([]byte, unix.CmsgSpace(4*maxAnswerFiles)+unix.CmsgSpace(unix.SizeofUcred))
	err = raw.Read(func(fd uintptr) bool {
		n, controlLen, _, _, callErr = unix.Recvmsg(int(fd), event[:], control, unix.MSG_CMSG_CLOEXEC)
		return !errors.Is(callErr, unix.EAGAIN)
	})
	err = cmp.Or(err, callErr)
	if err != nil {
		return answer{}, err
	}
	var got answer
	got.files, got.sender = reaper.ParseControl(control[:controlLen])
	if n == len(event) {
		got.event, _ = reaper.DecodeEvent(event)
	}
	return got, nil
}
