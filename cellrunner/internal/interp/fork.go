package interp

import (
	"context"
	"errors"
	"fmt"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// ErrCannotFork is the error of an interpreter whose box can host no other.
var ErrCannotFork = errors.New("the box cannot be forked")

// Destination is where a copy of an interpreter goes.
type Destination struct {
	// Nest makes the new box inside the interpreter's.
	Nest func(ctx context.Context, host *warmbox.Box) (*warmbox.Box, error)
	// Fill gives it its files. The copy has been made by then, and has yet to open any.
	Fill    func(context.Context, *warmbox.Box) error
	Options Options
}

// Missing is what a fork does not have of its parent's.
type Missing struct {
	Lacks
	// Changed are the files that changed while they were copied, and Shared those that were open for
	// writing outside the workspace. Databases cannot follow a copy. The fork has closed all three.
	Changed   []string `json:"changed"`
	Shared    []string `json:"shared"`
	Databases []string `json:"databases"`
	// Connections are the addresses that it was connected to.
	Connections []string `json:"connections"`
}

// TemplateFacts is what a template says of itself.
type TemplateFacts struct {
	// Unfit is the first module to preload that no copy could use, and Why a clause that says why not.
	// The template is of no use then.
	Unfit string `json:"unfit"`
	Why   string `json:"why"`
	// Sources are files and folders of its box. If one changes, a new interpreter would differ from it.
	Sources []string `json:"sources"`
}

func (p *process) Stamp(paths []string) string { return p.box.Stamp(paths) }

func (p *process) Fork(ctx context.Context, to Destination) (Interpreter, Missing, error) {
	if !p.box.CanHost() {
		return nil, Missing{}, ErrCannotFork
	}
	nesting, cancel := context.WithTimeout(ctx, forkTimeout)
	defer cancel()
	box, err := to.Nest(nesting, p.box)
	if err != nil {
		return nil, Missing{}, err
	}
	var missing Missing
	err = box.Admit(nesting, func(invitation warmbox.Invitation) error { return p.sendCopy(invitation, &missing.Lacks) },
		func() (int, error) { return readAnnouncement(box.Control) })
	if err == nil {
		err = to.Fill(ctx, box)
	}
	if err != nil {
		closeDescriptors(box.Control)
		closeBox(box)
		return nil, Missing{}, err
	}
	next := newProcess(box, box.Control, to.Options)
	next.hello = p.hello
	next.hello.Template, next.hello.Engine, next.hello.FromTemplate = nil, box.Engine(), p.hello.FromTemplate || p.hello.Template != nil
	p.mu.Lock()
	next.lastID = p.lastID // the copy remembers the ids of earlier requests
	p.mu.Unlock()
	if err := next.listen(); err != nil {
		return nil, Missing{}, err
	}
	if err := next.wake(ctx, &missing); err != nil {
		next.Close(0)
		return nil, Missing{}, err
	}
	return next, missing, nil
}

// sendCopy has the interpreter fork, and send the copy to another box.
func (p *process) sendCopy(invitation warmbox.Invitation, lacks *Lacks) error {
	p.forking.Lock()
	defer p.forking.Unlock()
	request := control{shimlink.Fork, map[string]any{"namespaces": invitation.Namespaces, "pass": invitation.Pass}}
	fields, ok := p.ask(request, nil, nil, invitation.Files...)
	var err error
	*lacks, err = decodeLacks(fields, ok)
	return err
}

// wake has a copy take up the files of its new box, and import what its settings name.
func (p *process) wake(ctx context.Context, missing *Missing) error {
	defer context.AfterFunc(ctx, func() { p.stop(stopOrder{cause: Stopped}) })()
	reply, ok := p.Do(context.Background(), &Request{Message: control{shimlink.Resume, p.opts.Shim}, Timeout: helloTimeout})
	answer := struct {
		*Missing
		Error *rawException `json:"error"`
	}{Missing: missing}
	if !ok {
		return fmt.Errorf("the copy did not wake. %s", p.Wait().What)
	} else if decodeFields(reply.fields, &answer) != nil {
		return errors.New("the copy did not wake")
	}
	if failure, _ := answer.Error.bounded(ErrorLimit(p.opts.MaxOutput)); failure != nil {
		return fmt.Errorf("the copy could not be made safe (%.300s)", failure.Value)
	}
	return nil
}
