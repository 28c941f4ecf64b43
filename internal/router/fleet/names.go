package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
)

// This file finds and claims names, by either kind of proof.

// maxRounds bounds how often a router starts again because another was at work on the same name.
const maxRounds = 8

// ErrChanged says that a record, or who holds a name, is no longer as it was read.
var ErrChanged = errors.New("another router was first")

// Name is a sandbox's key, or only the place of one whose port is asked for.
type Name struct {
	Key   clusterapi.Key
	Place string
}

// NameOf returns the Name of a key.
func NameOf(key clusterapi.Key) Name { return Name{key, key.Place()} }

// location says who holds a name. The worker is nil if none does.
type location struct {
	worker  *Worker
	holding clusterapi.Holding
	record  Record
}

func (w *Worker) find(ctx context.Context, name Name, digest string) (found clusterapi.Finding, err error) {
	err = w.call(ctx, clusterapi.CallFind, clusterapi.Request{Key: name.Key, Place: name.Place, PeersDigest: digest}, &found)
	return found, err
}

// findAt asks the worker that has an ID, wherever it is.
func (f *Fleet) findAt(ctx context.Context, peer clusterapi.Peer, name Name) (*Worker, clusterapi.Finding, error) {
	w := f.view.Load().byID[peer.ID]
	if w == nil { // it may have come back within the last second
		at := slices.IndexFunc(f.view.Load().all, func(w *Worker) bool { return w.Name == peer.Name })
		if all := f.view.Load().all; at >= 0 && at < len(all) {
			f.Refresh(ctx, all[at])
			w = f.view.Load().byID[peer.ID]
		}
	}
	if w == nil {
		return nil, clusterapi.Finding{}, errMissing(peer)
	}
	found, err := w.find(ctx, name, "")
	if err != nil || w.peer().ID != peer.ID {
		return nil, found, errMissing(peer)
	}
	return w, found, nil
}

// Guess returns the worker that probably has a sandbox, or nil. It makes no call.
func (f *Fleet) Guess(name Name) *Worker {
	v := f.view.Load()
	if f.config.Records != nil {
		return v.byID[f.config.Records.Guess(name.Place)]
	} else if w := v.byID[f.hints.get(name.Place)]; w != nil {
		return w
	} else if w := v.byTag[clusterapi.ForkTag(name.Key.Name)]; w != nil {
		return w
	}
	for w := range f.Ranked(name.Place) {
		return w
	}
	return nil
}

func (f *Fleet) locate(ctx context.Context, name Name) (location, error) {
	if w := f.Guess(name); w != nil && w.IsUp() {
		if found, err := w.find(ctx, name, ""); err == nil && found.Holding == clusterapi.Present {
			return location{worker: w, holding: found.Holding}, nil
		}
	}
	if name.Key.Name == "" && !f.strange.Allow() {
		return location{}, unavailable("busy", "Too many unknown ports are being asked for. Try again.")
	} else if f.config.Records != nil {
		return f.lookUp(ctx, name)
	}
	return f.survey(ctx, name, nil)
}

// Locate returns the worker that has a sandbox, or two nils if none has.
func (f *Fleet) Locate(ctx context.Context, name Name) (*Worker, error) {
	at, err := f.locate(ctx, name)
	switch {
	case err != nil || at.holding <= clusterapi.Reserved:
		return nil, err
	case at.holding == clusterapi.Leaving:
		return nil, errMoving
	}
	return at.worker, nil
}

// Ticket lets one request create sandboxes at a worker. ID is "" if there is nothing to create.
type Ticket struct {
	Worker *Worker
	ID     string
	owner  string
	names  []string
}

// Names returns those that the ticket is for.
func (t Ticket) Names() (names []Name) {
	for _, name := range t.names {
		names = append(names, NameOf(clusterapi.Key{Owner: t.owner, Name: name}))
	}
	return names
}

// Cancel gives up a ticket that no request has used. It would lapse anyway.
func (t Ticket) Cancel(ctx context.Context) {
	if t.ID != "" {
		asked := clusterapi.Request{Key: clusterapi.Key{Owner: t.owner}, Ticket: t.ID}
		_ = t.Worker.call(context.WithoutCancel(ctx), clusterapi.CallCancel, asked, nil)
	}
}

func reserve(ctx context.Context, w *Worker, owner string, names ...string) (Ticket, error) {
	t := Ticket{w, rand.Text(), owner, names}
	err := w.call(ctx, clusterapi.CallReserve, clusterapi.Request{Key: clusterapi.Key{Owner: owner}, Ticket: t.ID, Names: names}, nil)
	if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.Status == http.StatusServiceUnavailable {
		return t, &Unavailable{refusal.Reason, refusal.Message}
	} else if err != nil {
		return t, w.ErrMissing()
	}
	return t, nil
}

// prove shows that no worker but w holds a name, for which w has a ticket.
func (f *Fleet) prove(ctx context.Context, name Name, before location, w *Worker) error {
	if f.config.Records != nil {
		return recordsProblem(f.config.Records.Put(ctx, name.Key, before.record, w.peer()))
	}
	other, err := f.survey(ctx, name, w)
	if err == nil && other.worker != nil {
		return ErrChanged
	} else if err == nil {
		f.hints.set(name.Place, w.peer().ID)
	}
	return err
}

// inRounds calls try again while it returns ErrChanged.
func inRounds(try func() error) error {
	for round := range maxRounds {
		if err := try(); !errors.Is(err, ErrChanged) {
			return err
		}
		time.Sleep(mathrand.N(time.Millisecond << round))
	}
	return errMoving
}

// Claim returns the worker that has a sandbox, or else a ticket to create it.
func (f *Fleet) Claim(ctx context.Context, name Name) (t Ticket, err error) {
	err = inRounds(func() error {
		at, err := f.locate(ctx, name)
		workers := f.Ranked(name.Place)
		switch {
		case err != nil:
			return err
		case at.holding == clusterapi.Present:
			t = Ticket{Worker: at.worker}
			return nil
		case at.holding == clusterapi.Leaving:
			return errMoving
		case at.holding == clusterapi.Reserved:
			workers = slices.Values([]*Worker{at.worker})
		case clusterapi.ForkTag(name.Key.Name) != "":
			return errForkName(name)
		}
		err = ErrNoRoom
		for w := range workers {
			t, err = reserve(ctx, w, name.Key.Owner, name.Key.Name)
			if err == nil {
				err = f.prove(ctx, name, at, w)
				if err != nil {
					t.Cancel(ctx)
				}
				break
			}
		}
		return err
	})
	return t, err
}

// errForkName keeps a name for the worker that may have made it up, and may be away.
func errForkName(name Name) error {
	return &Refusal{http.StatusBadRequest, fmt.Sprintf("%q has the form of a fork's name, and no such fork is found. "+
		"Choose another name for a new sandbox.", name.Key.Name), "bad_request"}
}

// ClaimAt returns a ticket to create names at one worker.
func (f *Fleet) ClaimAt(ctx context.Context, w *Worker, owner string, names []string) (t Ticket, err error) {
	err = inRounds(func() error {
		before := map[Name]location{}
		for _, text := range names {
			name := NameOf(clusterapi.Key{Owner: owner, Name: text})
			at, err := f.locate(ctx, name)
			switch {
			case err != nil:
				return err
			case at.holding > clusterapi.Reserved:
				return &Refusal{http.StatusConflict, fmt.Sprintf("You have a sandbox %q already. Nothing was created.", text), "conflict"}
			case at.worker != nil && at.worker != w:
				return ErrChanged
			case clusterapi.ForkTag(text) != "":
				return errForkName(name)
			}
			before[name] = at
		}
		t, err = reserve(ctx, w, owner, names...)
		for name, at := range before {
			if err == nil {
				err = f.prove(ctx, name, at, w)
			}
		}
		if err != nil {
			t.Cancel(ctx)
		}
		return err
	})
	return t, err
}
