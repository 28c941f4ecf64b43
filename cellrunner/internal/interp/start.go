package interp

import (
	"context"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

const helloTimeout = 2 * time.Minute

// Options say what runs in a box. With neither Shim nor Script it is a program, which takes no input:
// Do then only follows it to its end.
type Options struct {
	// Life ends the interpreter when it ends. Work counts the interpreter until its box is gone.
	Life context.Context
	Work *sync.WaitGroup
	// MaxOutput bounds one display, and one exception.
	MaxOutput int64

	// Shim is what to tell a shim at its start.
	Shim *Settings
	// Script turns a cell into the input of an interpreter that runs one and exits.
	Script func(code, file string) []byte
	// Sink takes what a program writes.
	Sink Sink

	// ShimDir is where the box sees the shims. ChildEnv holds a Child's variables, where the box has
	// none of that name.
	ShimDir  string
	ChildEnv []string
}

// Settings are the fields of a shim's start frame.
type Settings struct {
	Shell     string `json:"shell"`
	Network   bool   `json:"network"`
	Deps      string `json:"deps"`
	Memory    int64  `json:"memory"`
	MaxOutput int64  `json:"max_output"`
	// Preload names the modules to import before the greeting.
	Preload []string `json:"preload,omitempty"`
	// Template says that the interpreter will only be forked.
	Template bool `json:"template,omitempty"`
}

// StartError is a shim that ended before its greeting.
type StartError struct {
	Ending Ending
	// Said is the end of what it wrote.
	Said string
}

func (e *StartError) Error() string { return e.Ending.What }

// Start takes over a box, and waits for its shim's greeting if it has one. ctx bounds only that wait.
func Start(ctx context.Context, box *warmbox.Box, opts Options) (Interpreter, error) {
	p := newProcess(box, box.Control, opts)
	p.textSink = opts.Sink
	if p.control < 0 {
		p.beginDiskCheck()
	}
	if err := p.listen(); err != nil {
		return nil, err
	}
	if opts.Shim == nil {
		return p, nil
	}
	defer context.AfterFunc(ctx, func() { p.stop(stopOrder{cause: Stopped}) })()
	reply, ok := p.Do(context.Background(), &Request{Message: control{shimlink.Start, opts.Shim}, Timeout: helloTimeout})
	if ok && decodeFields(reply.fields, &p.hello) == nil {
		p.hello.Engine = box.Engine()
		if !opts.Shim.Template {
			p.hello.Template = nil
		}
		return p, nil
	}
	p.stop(stopOrder{cause: Protocol, detail: "sent a malformed greeting"})
	ending := p.Wait()
	return nil, &StartError{Ending: ending, Said: string(p.diagnostics)}
}
