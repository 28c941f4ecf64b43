package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/audit"
	"github.com/kern-kernel/kern-kernel/internal/jupyter"
	"github.com/kern-kernel/kern-kernel/internal/store"
)

// This file forks a sandbox. The forks hold their own turns from when they have names until they are whole.

const (
	// MaxForks is how many one request may make.
	MaxForks = 256
	// forksPerBoot is how many forks need the memory of one new kernel, since they share their parent's.
	forksPerBoot = 4

	noVariables = "The sandbox was stopped, so the forks have its files and no variables."
)

// ForkRequest asks for copies of a sandbox.
type ForkRequest struct {
	Count int
	// Names, if any, are Count unused ones. A router must have reserved them.
	Names []string
	// Kernel is the one to copy, as in [Sandbox.KernelByID]. Default: OwnKernel.
	Kernel string
	// Labels are added to the parent's. TemporaryLabel is not inherited, since it stands for one library's use.
	Labels map[string]string
}

func (r ForkRequest) check() error {
	if r.Count < 1 || r.Count > MaxForks {
		return refuse(Invalid, "The count of forks is %d; it must be from 1 to %d.", r.Count, MaxForks)
	} else if r.Names != nil && len(r.Names) != r.Count {
		return refuse(Invalid, `"count" is %d, and "names" has %d. Give one name for each fork, or leave one of the two out.`, r.Count, len(r.Names))
	}
	for i, name := range r.Names {
		if err := checkName(name); err != nil {
			return err
		} else if slices.Contains(r.Names[:i], name) {
			return refuse(Invalid, `"names" has %q twice. Give each fork a name of its own.`, name)
		}
	}
	return nil
}

// Fork makes running sandboxes that each have a copy of one kernel's variables, and of this sandbox's
// files and settings. It waits in the kernel's queue, and makes all of them or none. The warnings say
// what they lack.
func (s *Sandbox) Fork(ctx context.Context, asked ForkRequest) (forks []*Sandbox, warnings []string, err error) {
	p := s.pool
	if err := asked.check(); err != nil {
		return nil, nil, err
	}
	done, err := p.Begin()
	if err != nil {
		return nil, nil, err
	}
	defer done()
	leave, err := s.Enter()
	if err != nil {
		return nil, nil, err
	}
	defer leave()
	from, release, err := s.forkSource(ctx, cmp.Or(asked.Kernel, OwnKernel))
	if err != nil {
		return nil, nil, err
	}
	defer release()
	from.settings.Labels, err = forkLabels(from.settings.Labels, asked.Labels)
	if err != nil {
		return nil, nil, err
	}
	for len(asked.Names) < asked.Count {
		asked.Names = append(asked.Names, p.member.forkName(s.Name))
	}
	forks, err = p.claimForks(s, asked.Names)
	if err != nil {
		return nil, nil, err
	}
	f := &forking{pool: p, owner: s.Owner, from: from, forks: forks, created: time.Now().UTC()}
	return f.make(ctx, asked.Names)
}

func forkLabels(inherited, added map[string]string) (map[string]string, error) {
	labels := map[string]string{}
	maps.Copy(labels, inherited)
	delete(labels, TemporaryLabel)
	maps.Copy(labels, added)
	if len(labels) > maxLabels {
		return nil, refuse(Invalid, "A fork would have %d labels, and may have %d. Give the sandbox fewer.", len(labels), maxLabels)
	}
	return labels, nil
}

// forkSource is a kernel to be copied, with what its sandbox had when it was found.
type forkSource struct {
	forkInto func(context.Context, []string) ([]*cellrunner.Sandbox, error)
	spec     Spec
	settings Settings
	lost     string // is for each fork's first cell
}

// forkSource holds the sandbox until release is called. One that has no kernel of its own is copied by
// way of an empty one, so that it stays stopped and its next cell still hears what it has lost.
func (s *Sandbox) forkSource(ctx context.Context, id string) (from forkSource, release func(), err error) {
	r, err := s.use(false)
	if err != nil {
		return from, nil, err
	}
	s.turn.Lock()
	own, lost, isCurrent := r.kernel, s.lost, s.running == r
	from.spec, from.settings = r.spec, s.settings
	s.turn.Unlock()
	release = s.release
	switch {
	case !isCurrent:
		err = cellrunner.ErrClosed
	case id == OwnKernel && own != nil:
		from.forkInto = own.forkInto
		return from, release, nil
	case id == OwnKernel:
		from.lost = lost
		id, err = s.StartKernel(ctx, from.settings.Language)
		release = func() {
			s.StopKernel(id)
			s.release()
		}
	}
	s.mu.Lock()
	extra, found := r.extras[id]
	s.mu.Unlock()
	if err != nil || !found {
		release()
		return from, nil, cmp.Or(err, errKernelGone)
	}
	from.forkInto = extra.kernel.ForkInto
	return from, release, nil
}

func (k *Kernel) forkInto(ctx context.Context, folders []string) (boxes []*cellrunner.Sandbox, err error) {
	err = k.jupyter.InTurn(ctx, func(ctx context.Context) (err error) {
		boxes, err = k.Runner().ForkInto(ctx, folders)
		return err
	})
	return boxes, err
}

// claimForks is claim for several names, all of which must be free. The caller gets each one's turn.
func (p *local) claimForks(parent *Sandbox, names []string) (forks []*Sandbox, err error) {
	a := p.accountOf(parent.Owner)
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, name := range names {
		if a.sandboxes[name] != nil {
			return nil, refuse(Conflict, "You have a sandbox %q already, so no fork was made. Choose another name, or delete it.", name)
		}
	}
	if err := p.mayAdd(a, len(names)); err != nil {
		return nil, err
	}
	for _, name := range names {
		s := &Sandbox{Key: store.Key{Owner: parent.Owner, Name: name}, pool: p, parent: parent.Name}
		s.turn.Lock() // nobody else can have it yet
		a.sandboxes[name] = s
		a.spend(name)
		forks = append(forks, s)
	}
	return forks, nil
}

// forking is the forks of one request, while they are made.
type forking struct {
	pool    *local
	owner   string
	from    forkSource
	forks   []*Sandbox
	created time.Time
	places  int // those of kernels that have been taken, and have no kernel yet
}

// make ends the forks' turns.
func (f *forking) make(ctx context.Context, names []string) (forks []*Sandbox, warnings []string, err error) {
	defer func() {
		for range f.places {
			f.pool.freePlace(f.owner)
		}
		for _, s := range f.forks {
			if !s.present {
				f.pool.forget(s)
			}
			s.turn.Unlock()
		}
	}()
	done, err := f.pool.claimRoomFor(int64(len(f.forks)+forksPerBoot-1) / forksPerBoot)
	if err != nil {
		return nil, nil, err
	}
	defer done()
	if err := f.takePlaces(); err != nil {
		return nil, nil, err
	}
	batch, err := f.pool.store.BeginBatch(f.owner, names, f.created)
	if err != nil {
		return nil, nil, storeProblem(err)
	}
	err = f.start(ctx)
	if err == nil {
		err = batch.End()
	}
	if err != nil {
		if f.each((*Sandbox).discard) == nil { // or the next start removes them
			_ = batch.End()
		}
		return nil, nil, storeProblem(err)
	}
	return f.forks, f.publish(), nil
}

func (f *forking) takePlaces() error {
	for f.places < len(f.forks) {
		err := f.pool.takePlace(f.owner)
		if full, ok := errors.AsType[*Error](err); ok && full.Kind == TooManyKernels && f.places > 0 {
			return refuse(TooManyKernels, "No fork was made, since there is room for only %d of %d. After those: %s", f.places, len(f.forks), full.Message)
		} else if err != nil {
			return err
		}
		f.places++
	}
	return nil
}

// start gives each fork its record, its files and its kernel.
func (f *forking) start(ctx context.Context) error {
	p := f.pool
	err := f.each(func(s *Sandbox) error { return p.store.Create(s.Key, s.record(f.created, f.from.settings, "")) })
	if err != nil {
		return err
	}
	folders := make([]string, len(f.forks))
	for i, s := range f.forks {
		folders[i] = s.dir()
	}
	boxes, err := f.from.forkInto(ctx, folders)
	if err != nil {
		return forkProblem(err)
	}
	for i, s := range f.forks {
		s.update(func() { s.settings, s.created, s.lost = f.from.settings, f.created, f.from.lost })
		s.runWith(f.from.spec, boxes[i])
	}
	f.places = 0 // seat has them now
	return cmp.Or(f.each(func(s *Sandbox) error {
		if err := s.startKernel(p.seat); err != nil {
			return err
		}
		return s.running.kernel.jupyter.Ready(ctx)
	}), ctx.Err())
}

// forkProblem makes a refusal of a parent that did not start, or that ended while it was copied.
func forkProblem(err error) error {
	for _, known := range []error{cellrunner.ErrInvalid, cellrunner.ErrClosed, jupyter.ErrRestarted, jupyter.ErrQueueFull, context.Canceled} {
		if errors.Is(err, known) {
			return err
		}
	}
	return refuse(Conflict, "No fork was made. %v", err)
}

// publish lets requests find the forks, and returns what they lack.
func (f *forking) publish() (warnings []string) {
	if f.from.lost != "" {
		warnings = append(warnings, noVariables)
	}
	for _, s := range f.forks {
		s.update(func() {
			s.present = true
			if _, temporary := s.settings.Labels[TemporaryLabel]; temporary {
				s.awaitReturn()
			}
		})
		s.tidy.Do(func() {}) // no earlier server has had these files
		s.Audit(audit.Entry{Event: audit.Sandbox, Action: "forked", Parent: s.parent})
		for _, warning := range s.running.kernel.Runner().ForkWarnings() {
			if !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
	}
	return warnings
}

// each works on all forks at once, and returns the first one's error.
func (f *forking) each(work func(*Sandbox) error) error {
	errs := make([]error, len(f.forks))
	var working sync.WaitGroup
	for i, s := range f.forks {
		working.Go(func() { errs[i] = work(s) })
	}
	working.Wait()
	return cmp.Or(errs...)
}

// discard removes a fork that was never whole.
func (s *Sandbox) discard() error {
	s.stop(stopDeleted)
	erase, err := s.pool.store.Delete(s.Key)
	if err != nil {
		return fmt.Errorf("removing an unfinished fork: %w", err)
	}
	_ = erase() // the next start tries again
	return nil
}
