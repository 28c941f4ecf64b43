// Package pool hosts a server's kernels and ephemeral runs: it bounds their number, keeps spares, culls
// idle kernels, and ends them all on Close. It knows nothing of HTTP, and a refusal is an [*Error].
//
// Lock order: Sessions.mu, then local.mu. A quota's lock is taken alone. No lock is held while a box
// starts or stops.
//
// Goroutines: a pool has one that culls, one for each finished run until its sandbox is removed, and
// those of its spares. Close waits for them all.
package pool

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/channels"
)

// Pool is all that a front door needs of the kernels that it serves. It is safe for concurrent use.
type Pool interface {
	// Specs lists the kinds of kernel on offer. The first is the default.
	Specs() []Spec
	// Spec finds a kind by any of its names, and returns the default for "".
	Spec(name string) (Spec, error)

	// Start returns a new kernel of the kind that Spec finds. Its interpreter may still be starting.
	Start(specName string) (*Kernel, error)
	// Find returns the live kernel with that id.
	Find(id string) (*Kernel, error)
	// List returns the live kernels, oldest first.
	List() []*Kernel
	// Stop returns once the kernel's box is gone, or at once if someone else is stopping it.
	Stop(k *Kernel)

	// Run runs a cell in a fresh box. It waits while Config.MaxRuns others are under way.
	Run(ctx context.Context, cell cellrunner.Cell) (*cellrunner.Result, error)

	// Policy returns the boxes' settings, with the language and the limits on a cell filled in.
	Policy() cellrunner.Config
	// Stats returns the pool's counts.
	Stats() Stats
	// Err returns a ShuttingDown error once Close has been called, and nil until then.
	Err() error
	// Close ends every kernel and run, and returns once no box is left. It may be called again.
	Close()
}

// Config describes a pool. Only Sandbox, CullIdle and Version may be left zero.
type Config struct {
	// Sandbox is the policy of every kernel and run. Its Prewarm is how many started kernels, and how
	// many boxes for runs, wait for a request.
	Sandbox cellrunner.Config
	// MaxKernels is how many kernels may live at once, spares apart.
	MaxKernels int
	// MaxRuns is how many runs go on at once.
	MaxRuns int
	// CullIdle stops a kernel that has had no client and no work for this long. Zero means never.
	CullIdle time.Duration
	// Version is what kernels report as their implementation's version.
	Version string
	// Channels makes the kernels' hubs. The caller closes it after the pool.
	Channels *channels.Group
	Logger   *slog.Logger
}

// Stats counts what a pool holds and has held.
type Stats struct {
	// Runs are under way or waiting.
	Runs           int
	KernelsStarted int
	KernelsStopped map[StopCause]int
}

// StopCause says why a kernel was stopped, in the log and in Stats.
type StopCause string

const (
	stopDeleted  StopCause = "deleted"
	stopIdle     StopCause = "idle"
	stopShutdown StopCause = "shutdown_request"
	stopClosed   StopCause = "server_closed"
)

// Error is a refusal, with a message for the user.
type Error struct {
	Kind    ErrorKind
	Message string
}

// ErrorKind tells one refusal from another.
type ErrorKind int

// The kinds of refusal.
const (
	NoKernel ErrorKind = iota + 1
	NoSpec
	NoSession
	TooManyKernels
	TooManyRuns
	TooManySessions
	ShuttingDown
	// Invalid is a bad setting. It matches [cellrunner.ErrInvalid].
	Invalid
)

func (e *Error) Error() string { return e.Message }

// Is lets a bad setting of the pool's count as one of the sandbox's.
func (e *Error) Is(target error) bool { return e.Kind == Invalid && target == cellrunner.ErrInvalid }

func refuse(kind ErrorKind, format string, args ...any) error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

var errShuttingDown = refuse(ShuttingDown, "The server is shutting down.")
