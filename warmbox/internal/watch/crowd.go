package watch

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"time"
)

// This file ends the greediest box when all of them together are about to pass the container's limit.
// There the system would end every process in the container, this one too.

const (
	slowestLook = 100 * time.Millisecond
	// settleTime is how long an ended box is given to free its memory, if no other is growing.
	settleTime = time.Second
)

// crowd has each running *Watchdog as a key. It is of the whole process, as a container's limit is.
// The value says that the box is being ended.
var crowd sync.Map

// Guard returns when ctx has ended. It calls ended with what each box that it ends was holding.
func (c *Container) Guard(ctx context.Context, ended func(held int64, at Level)) {
	var enforcing sync.WaitGroup
	defer enforcing.Wait()
	timer := time.NewTimer(0)
	defer timer.Stop()
	var settleUntil time.Time
	var settleBelow int64
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		level := c.Level()
		switch {
		case level.Limit == 0:
			timer.Reset(slowestLook)
			continue
		case level.margin() >= 0:
			settleUntil = time.Time{}
		case time.Now().Before(settleUntil) && level.Used < settleBelow:
		default:
			chosen, found := greediest(level.reserve(), func() bool { return c.Level().margin() < -level.reserve()/4 })
			if found {
				crowd.CompareAndSwap(chosen.watchdog, false, true)
				enforcing.Go(func() { // the wait for one box to go must not hide another's growth
					defer crowd.CompareAndSwap(chosen.watchdog, true, false)
					chosen.watchdog.notePeak(chosen.memory)
					chosen.watchdog.box.Enforce(Breach{Generation: chosen.generation, Cause: Greediest})
					ended(chosen.memory, level)
				})
			}
			settleUntil, settleBelow = time.Now().Add(settleTime), c.Level().Used+level.reserve()/4
		}
		atOnce := int64(max(1, runtime.NumCPU()/4)) // many boxes together outgrow the fastest one
		timer.Reset(min(max(timeToGrow(level.margin()/atOnce), minInterval), slowestLook))
	}
}

// suspect is a box that may be the greediest.
type suspect struct {
	watchdog   *Watchdog
	generation int64
	processes  []status
	shared     shared
	busy       bool
	memory     int64 // a bound, until it has been measured
}

// greediest returns the box with the most memory, where pages that boxes share are divided among them.
// It finds none if the boxes hold less than worth in all: something else has filled the container.
//
// Dividing takes milliseconds for each gigabyte, and forks may map the same gigabytes many times. So it
// measures first the boxes that run a cell, and takes the best so far as soon as urgent says so.
func greediest(worth int64, urgent func() bool) (best suspect, found bool) {
	var suspects []suspect
	var total int64
	crowd.Range(func(key, ending any) bool {
		if w := key.(*Watchdog); ending == false {
			s := suspect{watchdog: w, generation: w.box.Generation(), processes: w.procs.list(), busy: w.Busy()}
			if last := w.lastShared.Load(); last != nil {
				s.shared = *last
			}
			s.shared.files = max(s.shared.files, w.procs.inFolders())
			s.memory = boundMemory(s.processes, s.shared)
			suspects, total = append(suspects, s), total+s.memory
		}
		return true
	})
	if total < worth {
		return best, false
	}
	slices.SortFunc(suspects, func(a, b suspect) int { return cmp.Compare(b.weight(), a.weight()) })
	for _, s := range suspects {
		if s.memory <= best.memory {
			continue
		} else if best.memory >= worth/2 && urgent() {
			break
		}
		exact := s.watchdog.procs.exactMemory(s.processes, s.shared)
		s.memory, total = exact, total-s.memory+exact
		if s.memory > best.memory {
			best = s
		}
	}
	return best, best.watchdog != nil && total >= worth
}

// weight orders the measuring, and has no other say.
func (s suspect) weight() int64 {
	if s.busy {
		return 4 * s.memory
	}
	return s.memory
}
