package fleet

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
)

// This file finds a name without records, by asking every worker.

const maxHints = 1 << 18

// hints remember where sandboxes were found.
type hints struct {
	stranger atomic.Pointer[clusterapi.Peer] // a worker that the others know, and this router lacks

	mu      sync.RWMutex
	byPlace map[string]string
}

func (h *hints) get(place string) string {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.byPlace[place]
}

func (h *hints) set(place, id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byPlace == nil || len(h.byPlace) == maxHints {
		h.byPlace = map[string]string{}
	}
	h.byPlace[place] = id
}

// survey returns the worker that has the most of a name. It passes over what except has.
func (f *Fleet) survey(ctx context.Context, name Name, except *Worker) (at location, err error) {
	var before []string
	err = inRounds(func() error {
		var departures []string
		at, departures, err = f.surveyOnce(ctx, name, except)
		if err == nil && at.worker == nil && !slices.Equal(before, departures) {
			before = departures
			return ErrChanged
		}
		return err
	})
	if at.holding == clusterapi.Present {
		f.hints.set(name.Place, at.worker.peer().ID)
	}
	return at, err
}

func (f *Fleet) surveyOnce(ctx context.Context, name Name, except *Worker) (at location, departures []string, err error) {
	Each(slices.DeleteFunc(slices.Clone(f.view.Load().all), func(w *Worker) bool { return w.Status().ID != "" }),
		func(_ int, w *Worker) { f.Refresh(ctx, w) })
	workers := f.view.Load().all
	peers := make([]clusterapi.Peer, len(workers))
	for i, w := range workers {
		peers[i] = w.peer()
	}
	digest, findings, failures := clusterapi.Digest(peers), make([]clusterapi.Finding, len(workers)), make([]error, len(workers))
	asking, enough := context.WithCancel(ctx)
	defer enough()
	Each(workers, func(i int, w *Worker) {
		if w.IsUp() { // a call that is cut short costs its connection
			findings[i], failures[i] = w.find(ctx, name, digest)
		} else {
			findings[i], failures[i] = w.find(asking, name, digest)
		}
		if findings[i].Holding == clusterapi.Present {
			enough()
		}
	})
	for i, w := range workers {
		switch found := findings[i]; {
		case failures[i] != nil || w.peer() != peers[i]:
			err = errMissing(peers[i])
		case w != except && found.Holding > at.holding:
			at = location{worker: w, holding: found.Holding}
		case found.Left != "":
			departures = append(departures, found.Left)
		}
	}
	if at.holding > clusterapi.Reserved {
		return at, nil, nil
	} else if err != nil {
		return at, nil, err
	}
	return at, departures, f.introduce(ctx, workers, peers, findings)
}

// introduce tells the workers of each other, and fails if one of them knows of a worker that is not listed.
func (f *Fleet) introduce(ctx context.Context, workers []*Worker, peers []clusterapi.Peer, findings []clusterapi.Finding) error {
	var staying []clusterapi.Peer
	listed := map[string]bool{}
	for i, peer := range peers {
		listed[peer.ID] = true
		if !findings[i].Retiring {
			staying = append(staying, peer)
		}
	}
	failures := make([]error, len(workers))
	var stranger atomic.Pointer[clusterapi.Peer]
	Each(workers, func(i int, w *Worker) {
		if findings[i].Peers == nil { // it has exactly these
			return
		}
		var known []clusterapi.Peer
		if w.call(ctx, clusterapi.CallPeers, clusterapi.Request{Join: staying}, &known) != nil {
			failures[i] = w.ErrMissing()
		}
		for _, peer := range known {
			if !listed[peer.ID] {
				stranger.Store(&peer)
			}
		}
	})
	f.hints.stranger.Store(stranger.Load())
	if peer := stranger.Load(); peer != nil {
		return unavailable("worker_missing", "The worker %s (id %s) may have this name, and this router does not know it. "+
			"Its operator can add it with --worker or, if its folder is lost, run: kern-router forget %[2]s", peer.Name, peer.ID)
	}
	return cmp.Or(failures...)
}
