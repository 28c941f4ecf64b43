package fleet

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
)

// sweepPeriod is how often a worker's sandboxes are compared with its records. A worker makes forks, and
// deletes temporary sandboxes, with no router's help.
const sweepPeriod = 5 * time.Minute

// Record says which worker alone may hold a name. The zero Record stands for none.
type Record struct {
	Key    clusterapi.Key
	Holder clusterapi.Peer
	// Version changes with each write.
	Version string
}

// Records is a store that all routers share.
type Records interface {
	// Get returns the record as it is now.
	Get(ctx context.Context, place string) (Record, error)
	// Put and Delete return ErrChanged unless the record is still old.
	Put(ctx context.Context, key clusterapi.Key, old Record, holder clusterapi.Peer) error
	Delete(ctx context.Context, old Record) error

	// The rest answer from a cache, which may be behind. Guess returns a holder's ID, or "".
	Guess(place string) string
	Holders() []clusterapi.Peer
	HeldBy(id string) []clusterapi.Key
}

func recordsProblem(err error) error {
	if err == nil || errors.Is(err, ErrChanged) {
		return err
	}
	return unavailable("no_records", "The sandboxes' records cannot be used, so nothing was started: %v. Try again later.", err)
}

func (f *Fleet) lookUp(ctx context.Context, name Name) (at location, err error) {
	records := f.config.Records
	err = inRounds(func() error {
		record, err := records.Get(ctx, name.Place)
		at = location{record: record}
		holder := record.Holder
		if tag := clusterapi.ForkTag(name.Key.Name); err == nil && holder.ID == "" && tag != "" {
			holder, err = f.makerOf(ctx, tag)
			if err != nil {
				return err
			}
		}
		if err != nil || holder.ID == "" {
			return recordsProblem(err)
		}
		w, found, err := f.findAt(ctx, holder, name)
		if err != nil {
			return err
		} else if found.Holding != clusterapi.Absent {
			at.worker, at.holding = w, found.Holding
			if record.Version == "" {
				return recordsProblem(records.Put(ctx, name.Key, record, holder))
			}
			return nil
		}
		if now, err := records.Get(ctx, name.Place); err != nil {
			return recordsProblem(err)
		} else if now != record {
			return ErrChanged
		}
		return nil
	})
	return at, err
}

// makerOf returns the worker that has a tag, or the zero Peer. One that is away is known by its other records.
func (f *Fleet) makerOf(ctx context.Context, tag string) (clusterapi.Peer, error) {
	w, err := f.ByTag(ctx, tag)
	if w != nil {
		return w.peer(), nil
	}
	for _, holder := range f.config.Records.Holders() {
		if strings.HasPrefix(holder.ID, tag) {
			return holder, nil
		}
	}
	return clusterapi.Peer{}, err
}

// ReleaseSoon deletes the records of those names that no worker holds, once the worker has seen their
// last requests end. If it cannot, a later sweep does.
func (f *Fleet) ReleaseSoon(names []Name) {
	if f.config.Records != nil && len(names) > 0 {
		time.AfterFunc(time.Second, func() {
			for _, name := range names {
				f.release(f.ctx, name)
			}
		})
	}
}

func (f *Fleet) release(ctx context.Context, name Name) {
	if at, err := f.lookUp(ctx, name); err == nil && at.worker == nil && at.record.Version != "" {
		_ = f.config.Records.Delete(ctx, at.record)
	}
}

// Adopt gives a record to a sandbox that a worker made by itself. If it cannot, a later sweep does.
func (f *Fleet) Adopt(ctx context.Context, w *Worker, name Name) {
	if f.config.Records == nil || f.config.Records.Guess(name.Place) == w.peer().ID {
		return
	}
	at, err := f.lookUp(ctx, name)
	if err != nil || at.worker == w {
		return
	}
	switch found, err := w.find(ctx, name, ""); {
	case err != nil || found.Holding != clusterapi.Present:
	case at.worker == nil:
		_ = f.config.Records.Put(ctx, name.Key, at.record, w.peer())
	case at.holding == clusterapi.Present:
		f.warn.Warn("a sandbox was made on a worker without a router, and another of that name is in use",
			"user", name.Key.Owner, "sandbox", name.Key.Name, "worker", w.Name, "in_use", at.worker.Name)
	}
}

func (f *Fleet) sweep(ctx context.Context, w *Worker) {
	var keys []clusterapi.Key
	id := w.peer().ID
	if f.config.Records == nil || w.call(ctx, clusterapi.CallList, clusterapi.Request{}, &keys) != nil {
		return
	}
	has := map[clusterapi.Key]bool{}
	for _, key := range keys {
		has[key] = true
		f.Adopt(ctx, w, NameOf(key))
	}
	for _, key := range f.config.Records.HeldBy(id) {
		if !has[key] {
			f.release(ctx, NameOf(key))
		}
	}
	f.swept.Store(id, time.Now())
}

func (f *Fleet) sweepIsDue(w *Worker) bool {
	last, known := f.swept.Load(w.peer().ID)
	return !known || time.Since(last.(time.Time)) > sweepPeriod
}
