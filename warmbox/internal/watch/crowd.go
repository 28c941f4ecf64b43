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
	memory     int64 // with its part of the pages that boxes share; a bound, until it has been measured
	greed      int64 // at most memory
}

// greediest returns the box whose end would free the most. It finds none if the boxes hold less than
// worth in all: something else has filled the container.
//
// Measuring takes milliseconds for each gigabyte, and forks may map the same gigabytes many times. So it
// begins with the boxes that run a cell, and takes the best so far as soon as urgent says so.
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
	slices.SortFunc(suspects, func(a, b suspect) int { return cmp.Compare(b.turn(), a.turn()) })
	for _, s := range suspects {
		if s.memory <= best.greed {
			continue
		} else if best.greed >= worth/2 && urgent() {
			break
		}
		total -= s.memory
		s.measure()
		total += s.memory
		if s.greed > best.greed {
			best = s
		}
	}
	return best, best.watchdog != nil && total >= worth
}

// turn orders the measuring, and has no other say.
func (s *suspect) turn() int64 {
	if s.busy {
		return s.memory + 1<<50
	}
	return s.memory
}

// measure walks the page tables. Ending a fork frees nothing that its relatives still map, so such pages
// count for little. Linux says how widely a page is shared, but not with whom. A box whose part of its
// shared pages is all of them shares them within itself, and one with half or less shares them outside.
func (s *suspect) measure() {
	procs := s.watchdog.procs
	private := s.shared.files + procs.measureMaps(s.shared.maps)
	var part, whole int64
	for _, process := range s.processes {
		if process.borrowed {
			continue
		}
		sizes := procs.pageSizes(process)
		if len(sizes) == 0 { // it has ended, or has closed its page tables to us
			again, _ := procs.status(process.pid)
			private += again.private
		}
		own := min(sizes["Private_Dirty"], sizes["Pss_Anon"])
		private += own<<10 + process.tables
		part, whole = part+(sizes["Pss_Anon"]-own)<<10, max(whole, (sizes["Anonymous"]-own)<<10)
	}
	within := min(part, max(0, 2*part-whole))
	s.memory, s.greed = private+part, private+within+(part-within)/16
}
