package interp

import (
	"context"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// exitGrace is how long an interpreter that has closed its socket gets to exit by itself.
const exitGrace = time.Second

// route says where the output of a request goes.
type route struct {
	id   uint32
	sink Sink
}

// exchange is a request that waits for its done frame.
type exchange struct {
	*Request
	route
	kind    shimlink.Type
	prompts chan Prompt // holds the newest; nil if nobody can answer
	done    chan struct{}
	fields  []byte // valid after done
	begun   bool   // a frame has come for it; under process.mu
	late    bool   // written under process.mu, by the goroutine that awaits the exchange
}

func (p *process) Do(ctx context.Context, r *Request) (Reply, bool) {
	code, isCode := r.Message.(*Code)
	if isCode && code.Last {
		cancelled := ctx
		defer context.AfterFunc(cancelled, func() { p.stop(stopOrder{cause: Cancelled}) })()
		ctx = context.WithoutCancel(cancelled)
	}
	if r.KeepCopies {
		p.setKeepCopies(true)
	}
	p.box.Reguard()
	var checkDisk warmbox.DiskCheck
	if isCode {
		checkDisk = p.beginDiskCheck()
		if code.Last && p.control >= 0 && p.box.StoppedForDisk() {
			return Reply{Unsent: true}, false
		}
	}
	x := p.send(r)
	if r.OnSent != nil {
		r.OnSent()
	}
	if !p.await(ctx, x) {
		p.mu.Lock()
		defer p.mu.Unlock()
		return Reply{Missed: !x.begun}, false
	}
	reply := Reply{Late: x.late, fields: x.fields}
	if comm, ok := r.Message.(*Comm); ok && comm.OnlyInCell {
		var done struct {
			Missed bool `json:"missed"`
		}
		reply.Missed = decodeFields(x.fields, &done) == nil && done.Missed
	}
	if !isCode {
		if r.KeepCopies {
			p.setKeepCopies(false)
		}
		return reply, true
	}
	if decodeResult(&reply, ErrorLimit(p.opts.MaxOutput)) != nil {
		p.stop(stopOrder{cause: Protocol, detail: "sent a malformed reply"})
		<-p.ended
		return Reply{}, false
	}
	var killed bool
	reply.Disk, killed = checkDisk()
	if killed {
		<-p.ended
		return Reply{}, false
	}
	p.setKeepCopies(false)
	if code.Last {
		reply.Last = true
		p.abandon()
	}
	return reply, true
}

func (p *process) setKeepCopies(keep bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.keepCopies = keep
}

// send opens an exchange. files go with it. A failure shows as the end of the process.
func (p *process) send(r *Request, files ...int) *exchange {
	x := &exchange{Request: r, route: route{sink: r.Sink}, done: make(chan struct{})}
	if x.sink == nil {
		x.sink = discard{}
	}
	if r.Input != nil {
		x.prompts = make(chan Prompt, 1)
	}
	var err error
	if p.opts.Shim != nil {
		err = p.sendFrame(x, files)
	} else {
		err = p.sendScript(x)
	}
	if err != nil {
		select { // usually it is exiting, and that is the better report
		case <-p.main.Done():
		case <-time.After(exitGrace):
			p.stop(stopOrder{cause: Protocol, detail: "closed its control socket"})
		}
	}
	return x
}

func (p *process) sendFrame(x *exchange, files []int) error {
	kind, parts := x.Message.encode()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastID++
	p.refused = 0
	x.kind, x.id = kind, p.lastID
	p.open = append(p.open, x)
	if kind == shimlink.Execute {
		p.textSink, p.lastCell = x.sink, x.sink
	}
	if comm, ok := x.Message.(*Comm); ok {
		p.noteComm(comm)
	}
	frame := shimlink.Frame{Type: kind, ID: x.id, Parts: parts}.Encode()
	if len(files) > 0 {
		return p.link.SendWith(frame, files...)
	}
	return p.link.Send(frame)
}

// sendScript starts a command that has no shim. No done frame will come, so the exchange is not listed as open.
func (p *process) sendScript(x *exchange) error {
	x.kind = shimlink.Execute
	p.mu.Lock()
	p.textSink = x.sink
	p.mu.Unlock()
	code, isCode := x.Message.(*Code)
	if !isCode || p.opts.Script == nil {
		return nil
	}
	return p.link.Send(p.opts.Script(code.Source, code.File))
}

// tell sends a frame that gets no done. If the shim does not read it, a deadline deals with that.
func (p *process) tell(kind shimlink.Type, id uint32, fields []byte) {
	_ = p.link.Send(shimlink.Frame{Type: kind, ID: id, Parts: [][]byte{fields}}.Encode())
}

// runningCell returns a channel that is closed when the running cell is done, or nil if there is none.
func (p *process) runningCell() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.open) == 0 || p.open[0].kind != shimlink.Execute {
		return nil
	}
	return p.open[0].done
}
