package runner

import (
	"fmt"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

// Outcome is how far a run has come.
type Outcome struct {
	// Refused lists the grants that cells lacked.
	Refused []string

	Started, Ended time.Time // Ended is zero while the run goes on
	Ran, Total     int       // code cells that were started, and that were to be
	Allowed        int       // cells whose failure AllowErrors let pass

	Failed      *cellrunner.Result // what makes the run a failure, if anything does
	FailedAt    int                // its execution count
	Interrupted bool
	Exited      bool // the last cell that ran ended the run on purpose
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
		return "interrupted; " + text
	case o.Failed != nil:
		return fmt.Sprintf("cell [%d] failed with %.80s; %s", o.FailedAt, o.Failed.Failure().Name, text)
	case o.Exited:
		return fmt.Sprintf("cell [%d] exited; %s", o.Ran, text)
	}
	return text
}

func cells(n int) string {
	if n == 1 {
		return "1 code cell"
	}
	return fmt.Sprintf("%d code cells", n)
}
