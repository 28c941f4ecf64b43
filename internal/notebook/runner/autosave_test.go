package runner

import (
	"testing"
	"testing/synctest"
	"time"
)

// The clock in these tests is synctest's, so they take no real time.

func TestSavingCostsAFixedShareOfTheRun(t *testing.T) {
	for _, cells := range []int{1000, 10_000} {
		synctest.Test(t, func(t *testing.T) {
			ran, saved, start := 0, 0, time.Now()
			a := &autosaver{start: start, save: func() {
				time.Sleep(time.Duration(cells) * 10 * time.Microsecond)
				saved = ran
			}}
			for ; ran < cells; ran++ {
				a.offer()
				time.Sleep(time.Millisecond)
			}
			work := time.Duration(cells) * time.Millisecond
			if took := time.Since(start); took > work*115/100 || saved < cells*8/10 {
				t.Errorf("%d cells took %v, and the last save held %d", cells, took, saved)
			}
		})
	}
}

func TestSavesWhileACellRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		saves := 0
		a := startAutosaver(func() { saves++ })
		time.Sleep(time.Second + saveEvery/2)
		a.close()
		if saves != 5 {
			t.Errorf("saved %d times in a second", saves)
		}
	})
}
