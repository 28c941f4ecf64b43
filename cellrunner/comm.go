package cellrunner

import (
	"context"
	"errors"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
	"github.com/kern-kernel/kern-kernel/internal/units"
)

// maxCommBuffers leaves room in a frame for a comm's other parts.
const maxCommBuffers = 1<<16 - 8

// sideRequest is a comm message that was sent without the turn.
type sideRequest struct {
	call *call
	over chan struct{}
}

// SendComm gives the interpreter a message from a widget's front end, and returns once its handlers
// have run, under Config.Timeout. origin and onEvent are as Cell.Origin and Cell.OnEvent.
//
// It may be called while a cell runs: the message is then handled when the cell awaits, or after it.
func (k *Kernel) SendComm(ctx context.Context, comm Comm, origin []byte, onEvent func(Event)) error {
	parts, err := comm.parts(origin)
	if err != nil {
		return err
	}
	select {
	case k.comms <- struct{}{}:
		defer func() { <-k.comms }()
	case <-ctx.Done():
		return ctx.Err()
	}
	c := k.newCall(Cell{Origin: origin, OnEvent: onEvent, StreamOnly: true})
	r := newRequest(shimlink.CommIn, c)
	for {
		s, cellSent := k.sendBeside(r, parts)
		if s != nil {
			k.awaitBeside(ctx, s, r)
			return nil
		}
		select {
		case k.turn <- struct{}{}:
			if err := k.acquired(ctx); err != nil {
				return err
			}
			defer k.release()
			defer c.finish(nil)
			return k.sendComm(ctx, comm, r, parts)
		case <-cellSent:
		case <-k.closing:
			return ErrClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (m Comm) parts(origin []byte) ([][]byte, error) {
	if len(m.Data) == 0 {
		m.Data = []byte(emptyObject)
	}
	parts := append([][]byte{
		marshal(commFields{m.Kind, m.ID, m.TargetName, m.TargetModule}),
		m.Data, objectOrEmpty(m.Metadata), origin,
	}, m.Buffers...)
	switch {
	case shimlink.Frame{Parts: parts}.Size() > shimlink.MaxFrame || len(m.Buffers) > maxCommBuffers:
		return nil, invalidf("the comm message is above the limit of %s in %d buffers; send it in pieces",
			units.FormatSize(shimlink.MaxFrame), maxCommBuffers)
	case !isJSON(parts[1]) || !isObject(parts[2]):
		return nil, invalidf("a comm's data must be JSON, and its metadata a JSON object")
	}
	return parts, m.Kind.check()
}

// sendBeside sends r if a cell is running, and returns its session. Otherwise it returns a channel that
// is closed when one starts.
func (k *Kernel) sendBeside(r *request, parts [][]byte) (*session, <-chan struct{}) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if s := k.boot.live(); s != nil && s.sendBeside(r, parts...) {
		k.beside = &sideRequest{r.call, make(chan struct{})}
		return s, nil
	}
	if k.cellSent == nil {
		k.cellSent = make(chan struct{})
	}
	return nil, k.cellSent
}

// awaitBeside leaves the report of a lost interpreter to the cell, or to the kernel's watch.
func (k *Kernel) awaitBeside(ctx context.Context, s *session, r *request) {
	s.await(context.WithoutCancel(ctx), r, k.sb.cfg.Timeout, k.sb.cfg.OnTimeout)
	r.call.finish(nil)
	k.mu.Lock()
	defer k.mu.Unlock()
	close(k.beside.over)
	k.beside = nil
}

// sendComm needs the turn.
func (k *Kernel) sendComm(ctx context.Context, comm Comm, r *request, parts [][]byte) error {
	k.noticeIdleLoss()
	c := k.begin(r.call)
	// Without an interpreter no comm is open, and only a kernel that may restart can open one.
	if k.ephemeral || k.boot == nil && (comm.Kind != CommOpen || k.lost != nil && k.sb.cfg.AfterFault != AfterFaultRestart) {
		if comm.Kind == CommOpen {
			c.announce(Event{Kind: EventComm, Comm: &Comm{Kind: CommClose, ID: comm.ID, Data: objectOrEmpty(nil), Metadata: objectOrEmpty(nil)}})
		}
		return nil
	}
	s, err := k.session(ctx, c)
	if errors.Is(err, errInterrupted) {
		return nil
	} else if err != nil {
		return err
	}
	s.send(r, -1, parts...)
	if done, _ := s.await(ctx, r, k.sb.cfg.Timeout, k.sb.cfg.OnTimeout); !done {
		// A front end may not show a comm's output, so the next cell tells of the loss too.
		c.report(k.lose(), lostState)
		c.announce(Event{Kind: EventReset})
	}
	return ctx.Err()
}
