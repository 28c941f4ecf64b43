package cellrunner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

const (
	// launchTimeout covers pulling an image.
	launchTimeout = 15 * time.Minute
	helloTimeout  = 2 * time.Minute
	// refillDelay keeps the start of a new spare from competing with a short cell.
	refillDelay = 5 * time.Millisecond
)

// errInterrupted ends the wait of a cell that was interrupted before it began.
var errInterrupted = errors.New("interrupted")

// boot is a session that is starting, or has started or failed to.
type boot struct {
	cancel  context.CancelFunc
	done    chan struct{}
	session *session // valid after done
	err     error
}

// take returns a box that no cell has used: a spare if there is one, or else a new one.
func (sb *Sandbox) take(language Language) *boot {
	sb.mu.Lock()
	defer sb.mu.Unlock()
	if language == sb.cfg.Language && sb.cfg.Prewarm > 0 {
		time.AfterFunc(refillDelay, sb.refill)
		if sb.spares = slices.DeleteFunc(sb.spares, (*boot).spent); len(sb.spares) > 0 {
			spare := sb.spares[0]
			sb.spares = slices.Delete(sb.spares, 0, 1)
			return spare
		}
	}
	return sb.bootLocked(language)
}

func (sb *Sandbox) refill() {
	sb.mu.Lock()
	defer sb.mu.Unlock()
	for !sb.closed && len(sb.spares) < sb.cfg.Prewarm {
		sb.spares = append(sb.spares, sb.bootLocked(sb.cfg.Language))
	}
}

func (sb *Sandbox) bootLocked(language Language) *boot {
	return sb.launchLocked(func(ctx context.Context) (*session, error) { return sb.start(ctx, language) })
}

// bootProgram starts a box for c's argv.
func (sb *Sandbox) bootProgram(c *call) *boot {
	argv := c.cell.Argv
	sb.mu.Lock()
	defer sb.mu.Unlock()
	return sb.launchLocked(func(ctx context.Context) (*session, error) {
		return sb.startProgram(ctx, sb.launcher, sb.programCommand(argv...), c)
	})
}

func (sb *Sandbox) launchLocked(start func(context.Context) (*session, error)) *boot {
	ctx, cancel := context.WithCancel(sb.ctx)
	b := &boot{cancel: cancel, done: make(chan struct{})}
	if sb.closed {
		b.err = ErrClosed
		close(b.done)
		return b
	}
	sb.work.Go(func() {
		defer cancel()
		if b.session, b.err = start(ctx); b.err != nil && ctx.Err() != nil {
			b.err = ErrClosed
		} else if b.err != nil {
			b.err = startupError(b.err)
		}
		close(b.done)
	})
	return b
}

// spent reports whether the boot failed, or its session is over.
func (b *boot) spent() bool { return isClosed(b.done) && (b.err != nil || b.session.over()) }

// live returns the session if it has started.
func (b *boot) live() *session {
	if b != nil && isClosed(b.done) {
		return b.session
	}
	return nil
}

// discard ends the box, started or not, and waits until it is gone.
func (b *boot) discard() {
	b.cancel()
	if <-b.done; b.session != nil {
		b.session.stop(endedByHost, "")
		if <-b.session.ended; b.session.boxHeld.Swap(false) {
			releaseBox(b.session.box)
		}
	}
}

// wait returns the session, and shows c the set-up's progress until then.
func (sb *Sandbox) wait(ctx context.Context, b *boot, c *call) (*session, error) {
	if err := sb.setup.follow(ctx, c); err != nil {
		return nil, err
	}
	if err := c.waitFor(ctx, b.done); err != nil {
		return nil, err
	}
	return b.session, b.err
}

// waitFor waits for something that has to come before the cell can begin.
func (c *call) waitFor(ctx context.Context, event <-chan struct{}) error {
	if isClosed(event) {
		return nil
	}
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-c.interrupt:
	case <-c.abort:
	}
	return errInterrupted
}

// notStarted puts into the result why a cell could not begin, and returns err if it has no place there.
func (c *call) notStarted(err error) error {
	var fault *Fault
	switch {
	case errors.As(err, &fault):
		c.fault(fault)
	case errors.Is(err, errInterrupted):
		c.fail("KeyboardInterrupt", "", 1)
	default:
		return err
	}
	return nil
}

// start makes a box, and waits for its shim's greeting.
func (sb *Sandbox) start(ctx context.Context, language Language) (*session, error) {
	quiet := quietCall()
	if err := sb.setup.follow(ctx, quiet); err != nil {
		return nil, err
	}
	command, err := sb.command(language)
	if err != nil {
		return nil, err
	}
	box, err := startBox(ctx, sb.launcher, command)
	if err != nil {
		return nil, err
	}
	limits := box.Limits()
	sb.limits.Store(&limits)
	s, err := sb.startSession(box, box.Control, language, nil)
	if err != nil || language == Bash {
		return s, err
	}

	defer context.AfterFunc(ctx, func() { s.stop(endedByHost, "") })()
	r := newRequest(shimlink.Start, quiet)
	s.send(r, -1, marshal(struct {
		Shell     Shell  `json:"shell"`
		Network   bool   `json:"network"`
		Deps      string `json:"deps"`
		Memory    int64  `json:"memory"`
		MaxOutput int64  `json:"max_output"`
	}{sb.cfg.Shell, sb.cfg.Network || len(sb.cfg.EgressAllow) > 0, depsPath, limits.Memory, sb.cfg.MaxOutput}))
	if done, _ := s.await(context.WithoutCancel(ctx), r, helloTimeout, OnTimeoutTeardown); done && decodeFields(r.reply, &s.hello) == nil {
		return s, nil
	}
	s.stop(endedByProtocol, "sent a malformed greeting")
	<-s.ended
	return nil, s.startFailure(command.Argv[0])
}

// startProgram starts a command that has no shim. Its text goes to c.
func (sb *Sandbox) startProgram(ctx context.Context, launcher *warmbox.Launcher, command warmbox.Command, c *call) (*session, error) {
	box, err := startBox(ctx, launcher, command)
	if err != nil {
		return nil, err
	}
	return sb.startSession(box, box.Control, Bash, c)
}

func startBox(ctx context.Context, launcher *warmbox.Launcher, command warmbox.Command) (*warmbox.Box, error) {
	ctx, cancel := context.WithTimeout(ctx, launchTimeout)
	defer cancel()
	return launcher.Start(ctx, command)
}

// startFailure explains a session that ended before its greeting.
func (s *session) startFailure(program string) error {
	l := s.explain()
	message := strings.TrimSpace(l.what + " " + l.advice)
	if said := strings.TrimSpace(strings.ToValidUTF8(string(s.diagnostics), "")); said != "" {
		message += " It said:\n" + said
	} else if l.fault == "" {
		message += " Check it with `kern-kernel doctor`, or choose another with --" + string(s.language) + "."
	}
	return fmt.Errorf("%s did not start in the box. %s", program, message)
}
