package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
)

// movesAtOnce is for each retiring worker. A move that waits for a long cell holds up only itself.
const movesAtOnce = 8

// tend does what a worker's status calls for. What fails is tried again after the next status.
func (f *Fleet) tend(ctx context.Context, w *Worker) {
	status := w.Status()
	for _, move := range status.Moves {
		f.report(ctx, move.Key, f.settle(ctx, move))
	}
	if status.Retiring {
		f.empty(ctx, w)
	} else if f.sweepIsDue(w) {
		f.sweep(ctx, w)
	}
}

// report passes over the signs that another router is at work on the same sandbox.
func (f *Fleet) report(ctx context.Context, key clusterapi.Key, err error) {
	refusal, _ := errors.AsType[*Refusal](err)
	if err != nil && ctx.Err() == nil && !errors.Is(err, ErrChanged) && (refusal == nil || refusal.Reason != "moving" && refusal.Reason != "no_sandbox") {
		f.warn.Warn("a sandbox has not moved yet", "user", key.Owner, "sandbox", key.Name, "error", err)
	}
}

func (f *Fleet) empty(ctx context.Context, w *Worker) {
	var keys []clusterapi.Key
	if w.call(ctx, clusterapi.CallList, clusterapi.Request{}, &keys) != nil {
		return
	}
	mathrand.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] }) // so that routers seldom meet
	var moving sync.WaitGroup
	turns := make(chan struct{}, movesAtOnce)
	for _, key := range keys {
		turns <- struct{}{}
		moving.Go(func() {
			defer func() { <-turns }()
			f.report(ctx, key, f.move(ctx, w, key))
		})
	}
	moving.Wait()
	if len(keys) == 0 && f.isReleased(ctx, w) {
		_ = f.ask(ctx, w, clusterapi.Released) // it is said again after the next status
	}
}

// isReleased deletes the records of sandboxes that are gone, which would tie their names to a worker
// that never comes back, and reports whether none is left.
func (f *Fleet) isReleased(ctx context.Context, w *Worker) bool {
	f.sweep(ctx, w)
	return f.config.Records == nil || len(f.config.Records.HeldBy(w.peer().ID)) == 0
}

// move tries each worker that has room. A stopped sandbox needs no memory, so a full worker will do too.
func (f *Fleet) move(ctx context.Context, from *Worker, key clusterapi.Key) error {
	if err := f.checkArrived(ctx, from, key); err != nil {
		return err
	}
	family := key // MCP finds a sandbox's forks only on its worker
	family.Name, _, _ = strings.Cut(key.Name, clusterapi.ForkMark)
	err := ErrNoRoom
	for to := range f.Ranked(family.Place()) {
		if status := to.Status(); status.Retiring || status.Stopping {
			continue
		} else if from.Status().Lasts && !status.Lasts {
			err = fmt.Errorf("%s has no --state-dir", to.Name)
			continue
		}
		move := clusterapi.Move{Key: key, Copy: rand.Text(), From: from.peer().ID, To: to.peer().ID}
		var exported bool
		exported, err = transfer(ctx, from, to, move)
		if err == nil {
			return f.settle(ctx, move)
		} else if !exported {
			break
		}
		_ = from.call(context.WithoutCancel(ctx), clusterapi.CallUnseal, clusterapi.Request{Move: move}, nil) // the seal lapses anyway
	}
	return err
}

// checkArrived fails while the record still names the worker that the sandbox came from. If the sandbox
// moved on now, that earlier move would then have the record name a worker that no longer has it.
func (f *Fleet) checkArrived(ctx context.Context, w *Worker, key clusterapi.Key) error {
	if f.config.Records == nil {
		return nil
	}
	at, err := f.lookUp(ctx, NameOf(key))
	if err == nil && at.worker != w && at.holding == clusterapi.Leaving {
		return ErrChanged
	}
	return err
}

func transfer(ctx context.Context, from, to *Worker, move clusterapi.Move) (exported bool, err error) {
	archive, err := from.open(ctx, clusterapi.CallExport, from.Status().ID, encode(clusterapi.Request{Move: move}), http.Header{})
	if err != nil {
		return false, err
	}
	defer archive.Close()
	text, _ := json.Marshal(move) // of strings
	answer, err := to.open(ctx, clusterapi.CallImport, to.Status().ID, archive, http.Header{clusterapi.MoveHeader: {string(text)}})
	if err != nil {
		return true, fmt.Errorf("%s: %w", to.Name, err)
	}
	return true, answer.Close()
}

// settle takes a move whose copy has arrived to its end.
func (f *Fleet) settle(ctx context.Context, move clusterapi.Move) (err error) {
	v, asked, name := f.view.Load(), clusterapi.Request{Move: move}, NameOf(move.Key)
	from, to := v.byID[move.From], v.byID[move.To]
	if from == nil || to == nil {
		return fmt.Errorf("it needs both the workers %s and %s", move.From, move.To)
	}
	var record Record
	if f.config.Records != nil { // read first, so that a router that is late cannot write it
		record, err = f.config.Records.Get(ctx, name.Place)
		if err != nil {
			return err
		}
	}
	var chosen clusterapi.Move
	if err := from.call(ctx, clusterapi.CallDecide, asked, &chosen); err != nil {
		return err
	} else if from.peer().ID != move.From || to.peer().ID != move.To {
		return ErrChanged
	} else if chosen != move {
		return to.call(ctx, clusterapi.CallDiscard, asked, nil)
	}
	if err := to.call(ctx, clusterapi.CallAccept, asked, nil); err != nil {
		return err
	}
	switch holder := record.Holder.ID; {
	case f.config.Records == nil:
		f.hints.set(name.Place, move.To)
		err = from.call(ctx, clusterapi.CallPeers, clusterapi.Request{Join: []clusterapi.Peer{to.peer()}}, nil)
	case holder == "" || holder == move.From:
		err = f.config.Records.Put(ctx, move.Key, record, to.peer())
	}
	if err != nil {
		return err
	}
	f.config.Logger.Info("a sandbox has moved", "user", move.Key.Owner, "sandbox", move.Key.Name, "from", from.Name, "to", to.Name)
	return from.call(ctx, clusterapi.CallDrop, asked, nil)
}

// Retire moves a worker's sandboxes to the others, and returns once it may be stopped for good. It
// tells progress how many are left.
func (f *Fleet) Retire(ctx context.Context, name string, progress func(left int)) error {
	v := f.view.Load()
	at := slices.IndexFunc(v.all, func(w *Worker) bool { return w.Name == name })
	if at < 0 {
		return fmt.Errorf("%s is not among the workers", name)
	}
	w := v.all[at]
	if err := w.state.Load().err; err != nil {
		return fmt.Errorf("%s cannot be asked: %w", name, err)
	} else if !slices.ContainsFunc(v.up, func(other *Worker) bool {
		status := other.Status()
		return other != w && !status.Retiring && (status.Lasts || !w.Status().Lasts)
	}) {
		return errors.New("no other worker is up that could keep its sandboxes; list one that has --state-dir")
	}
	for left := -1; ; time.Sleep(clusterapi.StatusPeriod / 10) {
		if err := f.ask(ctx, w, clusterapi.Retire); err != nil {
			return fmt.Errorf("%s cannot be asked: %w; nothing is lost, and this can be run again", name, err)
		}
		status := w.Status()
		if status.Sandboxes != left {
			left = status.Sandboxes
			progress(left)
		}
		if left == 0 && len(status.Moves) == 0 && f.isReleased(ctx, w) {
			return f.leave(ctx, w.peer().ID)
		}
	}
}

// Forget frees the names of a worker whose folder is lost. If the folder came back, they could be two sandboxes.
func (f *Fleet) Forget(ctx context.Context, id string) error {
	known := false
	for _, w := range f.Up() {
		var peers []clusterapi.Peer
		if w.peer().ID == id {
			return fmt.Errorf("%s has that id, and is up; retire it instead", w.Name)
		} else if err := w.call(ctx, clusterapi.CallPeers, clusterapi.Request{}, &peers); err != nil {
			return fmt.Errorf("%s cannot be asked: %w", w.Name, err)
		}
		known = known || slices.ContainsFunc(peers, func(peer clusterapi.Peer) bool { return peer.ID == id })
	}
	var keys []clusterapi.Key
	if f.config.Records != nil {
		keys = f.config.Records.HeldBy(id)
	}
	if !known && len(keys) == 0 {
		return fmt.Errorf("no worker with the id %q is known; the answer 503 for one of its sandboxes has the id", id)
	}
	for _, key := range keys {
		record, err := f.config.Records.Get(ctx, key.Place())
		if err == nil && record.Holder.ID == id {
			err = f.config.Records.Delete(ctx, record)
		}
		if err != nil {
			return err
		}
	}
	return f.leave(ctx, id)
}

// leave takes a worker off the lists that the workers keep.
func (f *Fleet) leave(ctx context.Context, id string) error {
	if f.config.Records != nil {
		return nil
	}
	workers := f.view.Load().all
	failures := make([]error, len(workers))
	Each(workers, func(i int, w *Worker) {
		if err := w.call(ctx, clusterapi.CallPeers, clusterapi.Request{Leave: id}, nil); err != nil {
			failures[i] = fmt.Errorf("%s was not told: %w; run this again when it is up, or leave it out of --worker if it is gone", w.Name, err)
		}
	})
	return cmp.Or(failures...)
}
