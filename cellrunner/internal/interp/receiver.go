package interp

import (
	"fmt"
	"slices"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
)

const (
	// maxRecent is how many finished requests can still own late output.
	maxRecent = 64
	// maxDiagnostics bounds what is kept of the text that precedes a shim's greeting.
	maxDiagnostics = 8 << 10
	// maxRefusedPrompts bounds the replies that a box can make the host queue without reading them.
	maxRefusedPrompts = 10_000
)

// receiver routes what a box says to the requests that it belongs to. It runs on the link's goroutine.
type receiver struct{ *process }

func (r receiver) Text(stream shimlink.Stream, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.textSink == nil {
		r.diagnostics = append(r.diagnostics, text...)
		r.diagnostics = r.diagnostics[max(0, len(r.diagnostics)-maxDiagnostics):]
		return
	}
	kind := Stdout
	if stream == shimlink.Stderr {
		kind = Stderr
	}
	r.put(r.textSink, Output{Kind: kind, Text: text})
}

func (r receiver) put(sink Sink, output Output) {
	sink.Put(output)
	r.undelivered = sink
}

func (r receiver) Frame(f shimlink.Frame) {
	output := r.outputOf(f) // outside the lock, since it may be large

	r.mu.Lock()
	defer r.mu.Unlock()
	x, sink := r.owner(f.ID)
	if x != nil {
		x.begun = true
	}
	if output.Comm != nil {
		r.noteComm(output.Comm)
	}
	switch {
	case f.Type == shimlink.Hello && len(r.open) == 1 && r.open[0].kind == shimlink.Start:
		r.finish(r.open[0], f)
	case f.Type == shimlink.Done && x != nil:
		r.finish(x, f)
	case f.Type == shimlink.Input:
		r.prompt(x, f)
	case f.Type == shimlink.Tool:
		r.callTool(x, f)
	case sink == nil:
	case f.Type == shimlink.Fence:
		r.textSink = sink
	case output.Kind == Error && x != nil && x.late: // the traceback of our own interrupt
	case output.Kind != "":
		r.put(sink, output)
	}
}

// outputOf returns the zero Output for a frame that carries none.
func (r receiver) outputOf(f shimlink.Frame) Output {
	switch f.Type {
	case shimlink.Hello, shimlink.Done, shimlink.Fence, shimlink.Input, shimlink.Frozen, shimlink.Tool:
		return Output{}
	}
	if f.Parts == nil {
		return Output{Kind: TooLarge}
	}
	output, err := decodeOutput(f, ErrorLimit(r.opts.MaxOutput))
	if err != nil {
		return Output{Kind: Stderr, Text: "[kern-kernel: dropped an output that is not valid JSON of the right shape.]\n"}
	}
	return output
}

// owner returns the open exchange with that id, if there is one, and where the id's output goes.
func (r receiver) owner(id uint32) (*exchange, Sink) {
	for _, x := range r.open {
		if x.id == id {
			return x, x.sink
		}
	}
	for _, finished := range r.recent {
		if finished.id == id {
			return nil, finished.sink
		}
	}
	return nil, r.lastCell
}

func (r receiver) finish(x *exchange, f shimlink.Frame) {
	r.open = slices.DeleteFunc(r.open, func(other *exchange) bool { return other == x })
	if x.kind == shimlink.Execute || x.kind == shimlink.CommIn || x.kind == shimlink.Resume {
		if len(r.recent) == maxRecent {
			r.recent = slices.Delete(r.recent, 0, 1)
		}
		r.recent = append(r.recent, x.route)
	}
	x.fields = f.Parts[0]
	close(x.done)
}

func (r receiver) prompt(x *exchange, f shimlink.Frame) {
	var prompt Prompt
	if x == nil || x.prompts == nil || decodeFields(f.Parts[0], &prompt) != nil {
		r.refused++
		if r.refused <= maxRefusedPrompts && r.link != nil {
			r.tell(shimlink.InputReply, f.ID, []byte(endOfInput))
		}
		return
	}
	select {
	case <-x.prompts: // a newer prompt replaces one that was never shown
	default:
	}
	x.prompts <- prompt
}

func (r receiver) Broken(err error) {
	r.stop(stopOrder{cause: Protocol, detail: fmt.Sprint("sent ", err)})
}

func (r receiver) Settle() {
	r.mu.Lock()
	sink := r.undelivered
	r.undelivered = nil
	r.mu.Unlock()
	if sink != nil {
		sink.Deliver()
	}
}
