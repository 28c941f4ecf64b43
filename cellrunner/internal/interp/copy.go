package interp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// forkTimeout bounds making a copy, clearing a box, and waking a copy.
const forkTimeout = 20 * time.Second

// frozen is a Copy in a real box. It owns the socket that it waits on.
type frozen struct {
	process *warmbox.Process
	control int
	lacks   Lacks
}

func (f *frozen) Lacks() Lacks { return f.lacks }

func (f *frozen) Alive() bool { return !isClosed(f.process.Done()) }

func (f *frozen) Discard() {
	f.process.Kill()
	closeDescriptors(f.control)
}

// ask makes a request that no interrupt reaches. If it fails, the process has ended.
func (p *process) ask(message control, sink Sink, abort <-chan struct{}, files ...int) (fields []byte, ok bool) {
	x := p.send(&Request{Message: message, Sink: sink, Timeout: forkTimeout, Abort: abort}, files...)
	if !p.await(context.Background(), x) {
		return nil, false
	}
	return x.fields, true
}

func (p *process) Freeze(abort <-chan struct{}) (Copy, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := pair[0], pair[1]
	lacks, err := decodeLacks(p.ask(control{kind: shimlink.Checkpoint}, nil, abort, theirs))
	closeDescriptors(theirs)
	var copied *warmbox.Process
	if err == nil {
		copied, err = p.adopt(ours)
	}
	if err != nil {
		closeDescriptors(ours) // which ends a copy, if there is one
		return nil, err
	}
	return &frozen{process: copied, control: ours, lacks: lacks}, nil
}

// decodeLacks takes what ask returned for a request to fork.
func decodeLacks(fields []byte, ok bool) (Lacks, error) {
	var reply struct {
		Lacks
		Error *struct {
			Value string `json:"evalue"`
		} `json:"error"`
	}
	switch {
	case !ok || decodeFields(fields, &reply) != nil:
		return Lacks{}, errors.New("the interpreter did not answer")
	case reply.Error != nil:
		return Lacks{}, fmt.Errorf("the interpreter could not fork (%.200s); raise --pids or --memory", reply.Error.Value)
	}
	return reply.Lacks, nil
}

// adopt takes charge of the copy that announces itself on socket.
func (p *process) adopt(socket int) (*warmbox.Process, error) {
	if err := syscall.SetNonblock(socket, true); err != nil {
		return nil, err
	}
	pid, err := readAnnouncement(socket)
	if err != nil {
		return nil, err
	}
	return p.box.Adopt(pid)
}

// readAnnouncement returns the pid that a copy says it has. socket is non-blocking.
func readAnnouncement(socket int) (int, error) {
	var announced struct {
		PID     int    `json:"pid"`
		Problem string `json:"problem"`
	}
	frame, err := shimlink.ReadFrame(socket, forkTimeout)
	if err != nil || frame.Type != shimlink.Frozen || decodeFields(frame.Parts[0], &announced) != nil {
		return 0, errors.New("the copy did not answer")
	} else if announced.Problem != "" {
		return 0, fmt.Errorf("%.300s", announced.Problem)
	}
	return announced.PID, nil
}

func (p *process) Resume(from Copy, sink Sink, abort <-chan struct{}) (Interpreter, Revoked, error) {
	copied := from.(*frozen)
	p.setKeepCopies(true)
	p.stop(stopOrder{cause: Stopped})
	<-p.ended
	if !copied.Alive() || !p.boxLeft.Swap(false) {
		copied.Discard()
		return nil, Revoked{}, errors.New("the box or the copy has ended")
	}
	p.box.Promote(copied.process)
	next := newProcess(p.box, copied.control, p.opts)
	next.hello, next.textSink, next.lastCell = p.hello, sink, sink
	p.mu.Lock()
	next.lastID, next.recent = p.lastID, p.recent // the copy remembers the ids of earlier requests
	next.comms = p.comms
	comms := slices.Sorted(maps.Keys(p.comms))
	p.mu.Unlock()
	if err := next.listen(); err != nil {
		return nil, Revoked{}, err
	}
	var reply struct {
		Revoked
		Error *rawException `json:"error"`
	}
	fields, ok := next.ask(control{shimlink.Resume, map[string]any{"comms": comms}}, sink, abort)
	if !ok || decodeFields(fields, &reply) != nil {
		next.Close(0)
		return nil, Revoked{}, errors.New("the copy did not wake")
	}
	if failure, _ := reply.Error.bounded(ErrorLimit(p.opts.MaxOutput)); failure != nil {
		next.Close(0)
		return nil, Revoked{}, fmt.Errorf("the copy could not be made safe (%.200s)", failure.Value)
	}
	return next, reply.Revoked, nil
}

// noteComm keeps the list of open comms, which a resumed copy compares with its own. It needs p.mu.
func (p *process) noteComm(c *Comm) {
	const maxComms, maxID = 100_000, 128
	switch {
	case c.Kind == "close":
		delete(p.comms, c.ID)
	case c.Kind == "open" && len(p.comms) < maxComms && len(c.ID) <= maxID:
		p.comms[c.ID] = struct{}{}
	}
}
