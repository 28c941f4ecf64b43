package runner

import (
	"sync"
	"time"
)

const (
	// A save costs as much as the notebook is long, so saving after every cell would make a run
	// quadratic. Instead saves may take freeTime, plus one part in saveShare of the run so far.
	freeTime  = 10 * time.Millisecond
	saveShare = 10
	// saveEvery is how often a change in the middle of a cell gets the chance to be saved.
	saveEvery = 200 * time.Millisecond
)

// autosaver calls save as often as the budget allows.
type autosaver struct {
	mu    sync.Mutex
	save  func()
	start time.Time
	spent time.Duration

	stop, stopped chan struct{}
}

func startAutosaver(save func()) *autosaver {
	a := &autosaver{save: save, start: time.Now(), stop: make(chan struct{}), stopped: make(chan struct{})}
	go func() {
		defer close(a.stopped)
		for tick := time.Tick(saveEvery); ; {
			select {
			case <-tick:
				a.offer()
			case <-a.stop:
				return
			}
		}
	}()
	return a
}

// offer saves now, unless saves have used up their share of the time.
func (a *autosaver) offer() {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	if a.spent <= freeTime+now.Sub(a.start)/saveShare {
		a.save()
		a.spent += time.Since(now)
	}
}

// close returns when no save is under way.
func (a *autosaver) close() {
	close(a.stop)
	<-a.stopped
}
