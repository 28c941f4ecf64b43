package cellrunner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

const (
	maxCheckpoints = 8
	// forkTimeout bounds making a copy, clearing a box, and waking a copy.
	forkTimeout = 20 * time.Second
	// maxThreadNames bounds the names that a message lists.
	maxThreadNames = 32
)

// checkpoint is a frozen copy of the interpreter, waiting on a socket of its own.
type checkpoint struct {
	name    string
	process *warmbox.Process
	control int
	threads []string // those that the copy lacks
}

func (cp *checkpoint) release() {
	cp.process.Kill()
	closeDescriptors(cp.control)
}

func canCheckpoint(language Language, ephemeral bool) error {
	switch {
	case language != Python:
		return invalidf("checkpoints need a Python kernel, because a %s kernel cannot be copied; keep what matters in workspace files", language)
	case ephemeral:
		return invalidf("checkpoints need a warm kernel, and an ephemeral one has no state to keep; leave out --ephemeral")
	}
	return nil
}

// stateLostError is a checkpoint or rollback that cost the kernel its interpreter.
type stateLostError struct{ loss }

func (e *stateLostError) Error() string { return e.message(lostState) }

// Checkpoint saves the interpreter's memory under a name, replacing any checkpoint of that name.
// A kernel holds up to eight, until it is restarted or its box is torn down. Node and ephemeral
// kernels return ErrInvalid.
func (k *Kernel) Checkpoint(ctx context.Context, name string) error {
	if err := k.acquire(ctx); err != nil {
		return err
	}
	defer k.release()
	k.noticeIdleLoss()
	c := k.begin(k.newCall(Cell{}))
	defer c.finish(nil)
	_, err := k.checkpoint(ctx, c, name)
	return k.announceLoss(err)
}

// Rollback returns the interpreter's memory to a checkpoint, which stays for further use. Files are left
// as they are, and child processes are ended. It returns the names of the threads that ran at the
// checkpoint, since they do not come back. After any error but ErrInvalid, the variables may be gone.
func (k *Kernel) Rollback(ctx context.Context, name string) (lostThreads []string, err error) {
	if err := k.acquire(ctx); err != nil {
		return nil, err
	}
	defer k.release()
	k.noticeIdleLoss()
	c := k.begin(k.newCall(Cell{OnEvent: k.late, StreamOnly: true}))
	defer c.finish(nil)
	lostThreads, err = k.rollback(c, name)
	return lostThreads, k.announceLoss(err)
}

func (k *Kernel) announceLoss(err error) error {
	if lost := (*stateLostError)(nil); errors.As(err, &lost) {
		k.out.push(k.late, Event{Kind: EventReset})
		k.out.flush()
	}
	return err
}

func (k *Kernel) findCheckpoint(name string) int {
	return slices.IndexFunc(k.checkpoints, func(cp *checkpoint) bool { return cp.name == name })
}

func (k *Kernel) checkpointNames() []string {
	names := make([]string, len(k.checkpoints))
	for i, cp := range k.checkpoints {
		names[i] = cp.name
	}
	return names
}

func (k *Kernel) checkpoint(ctx context.Context, c *call, name string) ([]string, error) {
	if err := errors.Join(canCheckpoint(k.language, k.ephemeral), checkName(name)); err != nil {
		return nil, err
	}
	at := k.findCheckpoint(name)
	switch {
	case k.lost != nil && k.sb.cfg.AfterFault != AfterFaultRestart:
		return nil, invalidf("there is no state to save, since the kernel lost its variables; run `%%kern restart` first")
	case at < 0 && len(k.checkpoints) == maxCheckpoints:
		return nil, invalidf("a kernel holds at most %d checkpoints; replace one by using its name again: %s",
			maxCheckpoints, strings.Join(k.checkpointNames(), ", "))
	}
	s, err := k.session(ctx, c)
	if err != nil {
		return nil, err
	}
	cp, err := s.freeze(c)
	if s.over() && err != nil {
		return nil, &stateLostError{k.lose()}
	} else if err != nil {
		return nil, invalidf("no checkpoint was saved: %w", err)
	}
	cp.name = name
	k.mu.Lock()
	defer k.mu.Unlock()
	if at >= 0 {
		k.checkpoints[at].release()
		k.checkpoints = slices.Delete(k.checkpoints, at, at+1)
	}
	k.checkpoints = append(k.checkpoints, cp)
	return cp.threads, nil
}

// rollback needs the turn. Output from then on belongs to c.
func (k *Kernel) rollback(c *call, name string) ([]string, error) {
	if err := canCheckpoint(k.language, k.ephemeral); err != nil {
		return nil, err
	}
	at := k.findCheckpoint(name)
	if at < 0 {
		known := "There are none: a restart or a teardown ends them. Save one with `%kern checkpoint NAME`"
		if len(k.checkpoints) > 0 {
			known = "Use one of these: " + strings.Join(k.checkpointNames(), ", ")
		}
		return nil, invalidf("there is no checkpoint %.80q. %s", name, known)
	}
	k.mu.Lock()
	cp := k.checkpoints[at]
	k.checkpoints = slices.Delete(k.checkpoints, at, at+1)
	k.mu.Unlock()
	if isClosed(cp.process.Done()) {
		cp.release()
		return nil, invalidf("checkpoint %q was killed, so the kernel stays as it is; save it again", name)
	}

	s := k.boot.live()
	s.setKeepBox(true)
	s.stop(endedByHost, "")
	<-s.ended
	if err := k.resume(cp, c); err != nil {
		k.lose()
		l := loss{fault: FaultKilled, what: fmt.Sprintf("The rollback failed: %v.", err)}
		k.mu.Lock()
		defer k.mu.Unlock()
		k.lost = &l
		return nil, &stateLostError{l}
	}
	// The copy is now the interpreter, so the checkpoint lives on as a copy of that.
	again, err := k.boot.live().freeze(c)
	if err != nil {
		c.emit(Event{Kind: EventStderr, Text: fmt.Sprintf("[kern-kernel: checkpoint %s cannot be used again: %v]\n", name, err)})
		return cp.threads, nil
	}
	again.name, again.threads = name, cp.threads
	k.mu.Lock()
	defer k.mu.Unlock()
	k.checkpoints = slices.Insert(k.checkpoints, at, again)
	return cp.threads, nil
}

// resume makes cp the interpreter in place of the one that has ended, and uses cp up. After an error
// the kernel still has the ended session.
func (k *Kernel) resume(cp *checkpoint, c *call) error {
	old := k.boot.live()
	if isClosed(cp.process.Done()) || !old.boxHeld.Swap(false) {
		cp.release()
		return errors.New("the box or the copy has ended")
	}
	old.box.Promote(cp.process)
	s, err := k.sb.startSession(old.box, cp.control, old.language, c)
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.hello, s.latest = old.hello, c
	s.lastID, s.recent = old.lastID, old.recent // the copy remembers the ids of earlier requests
	s.mu.Unlock()
	b := &boot{cancel: func() {}, done: make(chan struct{}), session: s}
	close(b.done)
	if _, ok := s.exchange(shimlink.Resume, -1, c); !ok {
		b.discard()
		return errors.New("the copy did not wake")
	}
	k.setBoot(b)
	return nil
}

func (k *Kernel) dropCheckpoints() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, cp := range k.checkpoints {
		cp.release()
	}
	k.checkpoints = nil
}

// exchange makes a request on c's behalf, which no interrupt reaches but a restart or a close ends.
// If it fails, the session has ended.
func (s *session) exchange(kind shimlink.Type, fd int, c *call) (shimlink.Frame, bool) {
	r := newRequest(kind, quietCall())
	r.call.abort = c.abort
	s.send(r, fd, []byte(emptyObject))
	if done, _ := s.await(context.Background(), r, forkTimeout, OnTimeoutTeardown); !done {
		return shimlink.Frame{}, false
	}
	return r.reply, true
}

// freeze has the interpreter fork a frozen copy of itself.
func (s *session) freeze(c *call) (cp *checkpoint, err error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			closeDescriptors(pair[0]) // which ends a copy, if there is one
		}
	}()
	frame, ok := s.exchange(shimlink.Checkpoint, pair[1], c)
	closeDescriptors(pair[1])
	var reply struct {
		Threads []string `json:"threads"`
		Error   any      `json:"error"`
	}
	if !ok || decodeFields(frame, &reply) != nil {
		return nil, errors.New("the interpreter did not answer")
	} else if reply.Error != nil {
		return nil, fmt.Errorf("the interpreter could not fork (%.200v); raise --pids or --memory", reply.Error)
	}

	var frozen struct {
		PID int `json:"pid"`
	}
	if err := syscall.SetNonblock(pair[0], true); err != nil {
		return nil, err
	}
	if frame, err = shimlink.ReadFrame(pair[0], forkTimeout); err != nil || frame.Type != shimlink.Frozen || decodeFields(frame, &frozen) != nil {
		return nil, errors.New("the copy did not answer")
	}
	process, err := s.box.Adopt(frozen.PID)
	if err != nil {
		return nil, err
	}
	return &checkpoint{process: process, control: pair[0], threads: reply.Threads}, nil
}

func (s *session) setKeepBox(keep bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keepBox = keep
}

// sweep clears a box of all but its checkpoints, and reports whether that is certain.
func sweep(ctx context.Context, box *warmbox.Box) bool {
	ctx, cancel := context.WithTimeout(ctx, forkTimeout)
	defer cancel()
	return box.Sweep(ctx) == nil
}

func describeRestored(threads []string) string {
	text := "Variables are restored. Files stay as they are now, and child processes were ended."
	if len(threads) > 0 {
		text += " These threads were lost: " + listThreads(threads) + "."
	}
	return text
}

func listThreads(threads []string) string {
	var names []string
	for _, name := range threads[:min(len(threads), maxThreadNames)] {
		names = append(names, fmt.Sprintf("%.100s", name))
	}
	if len(threads) > maxThreadNames {
		names = append(names, fmt.Sprintf("and %d more", len(threads)-maxThreadNames))
	}
	return strings.Join(names, ", ")
}
