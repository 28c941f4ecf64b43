package runner

import (
	"fmt"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

// Outcome is how far a run has come. Cells are numbered from 1, counting those of every type.
type Outcome struct {
	Started, Ended time.Time // Ended is zero while the run goes on
	Ran, Total     int       // code cells that were started, and that were to be
	Allowed        int       // cells whose failure AllowErrors let pass

	Failed      *cellrunner.Result // what makes the run a failure, if anything does
	FailedAt    int
	Interrupted bool
	StoppedAt   int // the cell that the run did not get past, or 0
}

// String says in one line how the run went.
func (o Outcome) String() string {
	if o.Ended.IsZero() {
		return fmt.Sprintf("unfinished: saved after %d of %s", o.Ran, cells(o.Total))
	}
	text := "ran " + cells(o.Total)
	if o.Ran < o.Total {
		text = fmt.Sprintf("ran %d of %s", o.Ran, cells(o.Total))
	}
	text += fmt.Sprintf(" in %.2f s", o.Ended.Sub(o.Started).Seconds())
	if o.Allowed > 0 {
		text += fmt.Sprintf(", %d with errors", o.Allowed)
	}
	switch {
	case o.Interrupted:
		return fmt.Sprintf("interrupted at cell %d; %s", o.StoppedAt, text)
	case o.Failed != nil:
		return fmt.Sprintf("cell %d failed with %s; %s", o.FailedAt, o.Failed.Failure().Name, text)
	case o.StoppedAt > 0:
		return fmt.Sprintf("cell %d exited; %s", o.StoppedAt, text)
	}
	return text
}

func cells(n int) string {
	if n == 1 {
		return "1 code cell"
	}
	return fmt.Sprintf("%d code cells", n)
}
