// Package repl runs cells on one kernel as they come: from a terminal, from a pipe of source code, or
// as lines of JSON.
package repl

import (
	"errors"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

const maxLine = 64 << 20

// ErrInterrupted says that an interrupt ended the loop.
var ErrInterrupted = errors.New("interrupted")

// Failed is a loop's outcome when a cell failed. The failure has already been shown.
type Failed struct{ Result *cellrunner.Result }

func (f *Failed) Error() string { return f.Result.Failure().Error() }
