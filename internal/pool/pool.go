// Package pool hosts a server's sandboxes, kernels and ephemeral runs: it keeps each user's apart, bounds
// their number, keeps spares, stops what is idle, and ends it all on Close. It knows nothing of HTTP,
// and a refusal is an [*Error].
//
// Lock order: Sessions.mu, then local.mu. Sandbox.turn comes before every other lock but Sessions.mu,
// and is the only one that is held while a box starts or stops. The rest are taken alone.
//
// Goroutines: a pool has one that culls, one for each finished run until its sandbox is removed, and
// those of its spares and origins. Close waits for them all. Each running sandbox has a timer. In a container, one
// more guards the memory; and one runs each trial box of Ready.
package pool

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/audit"
	"github.com/kern-kernel/kern-kernel/internal/channels"
)

// Pool is all that a front door needs of the kernels that it serves. It is safe for concurrent use.
// An owner is a user's name, and what is another owner's does not exist.
type Pool interface {
	// Specs lists the kinds of kernel on offer. The first is the default.
	Specs() []Spec
	// Spec finds a kind by any of its names, and returns the default for "".
	Spec(name string) (Spec, error)

	// Start returns a new kernel of the kind that Spec finds. Its interpreter may still be starting.
	Start(owner, specName string) (*Kernel, error)
	// Find returns the live kernel with that id.
	Find(owner, id string) (*Kernel, error)
	// List returns the live kernels, oldest first, but not those of sandboxes.
	List(owner string) []*Kernel
	// Stop returns once the kernel's box is gone, or at once if someone else is stopping it.
	Stop(k *Kernel)

	// Run runs a cell in a fresh box. It waits while Config.MaxRuns others are under way.
	Run(ctx context.Context, owner string, cell cellrunner.Cell) (*cellrunner.Result, error)

	// Ensure returns the sandbox of that name, and creates it if there is none. One that exists must have
	// each setting that is given.
	Ensure(owner, name string, settings Settings) (s *Sandbox, created bool, err error)
	// Check refuses settings that Ensure would, since they are wider than the pool's.
	Check(Settings) error
	// Sandbox returns the sandbox of that name.
	Sandbox(owner, name string) (*Sandbox, error)
	// Sandboxes returns the owner's, sorted by name.
	Sandboxes(owner string) []*Sandbox
	// StopSandboxes stops those of the owners that are picked.
	StopSandboxes(picked func(owner string) bool)
	// Port returns the port that has a label of [Sandbox.PortLabel], whoever owns it.
	Port(label string) (Port, error)

	// Member returns what a router needs of the pool.
	Member() *Member

	// Workspace opens the folder that the owner's kernels share, with no box. The caller closes it.
	Workspace(owner string) (*Folder, error)
	// KeepsFiles reports whether there is such a folder, which outlasts the kernels and the pool.
	KeepsFiles() bool

	// Policy returns the boxes' settings, with the language and the limits on a cell filled in.
	Policy() cellrunner.Config
	// Stats returns the counts of all owners together.
	Stats() Stats
	// Begin counts a piece of work that Drain waits for, until done is called. Cells are counted already.
	Begin() (done func(), err error)
	// Drain refuses new work, and returns when the work under way or ctx has ended.
	Drain(ctx context.Context)
	// Err returns a ShuttingDown error once Drain or Close has been called, and nil until then.
	Err() error
	// Ready returns nil if a box can start now. It starts one to find out, unless it has lately.
	Ready(ctx context.Context) error
	// Close ends every kernel and run, and returns once no box is left. It may be called again.
	Close()
}

// Config describes a pool. MaxKernels, MaxRuns, Channels and Logger are required.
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
	// StateDir keeps the sandboxes for the next pool. Without it, Close deletes them.
	StateDir string
	// SeveralUsers gives each owner a folder of their own in Sandbox.Workspace.
	SeveralUsers bool
	Quota        Quota
	// Library says that the pool has one sandbox, for the program that started it. Sandbox.Workspace is
	// then that sandbox's folder, in which the set-up runs, and all spares are its own.
	Library bool
	// Private holds the paths that no box may reach, by the flag that names each.
	Private map[string]string
	Audit   *audit.Log
	// Version is what kernels report as their implementation's version.
	Version string
	// Channels makes the kernels' hubs. The caller closes it after the pool.
	Channels *channels.Group
	Logger   *slog.Logger
}

// Stats counts what a pool holds and has held.
type Stats struct {
	// Runs are under way or waiting.
	Runs int
	// Kernels are the live ones, with those of sandboxes.
	Kernels   []*Kernel
	Sandboxes int
	// SpareKernels have started, and wait to be asked for.
	SpareKernels   int
	KernelsStarted int
	KernelsStopped map[StopCause]int
	// MemoryUsed and MemoryLimit are the container's, and zero without a limit. CrowdedOut counts the
	// boxes that were ended to keep within it.
	MemoryUsed, MemoryLimit, CrowdedOut int64
}

// StopCause says why a kernel was stopped, in the log and in Stats.
type StopCause string

const (
	stopDeleted  StopCause = "deleted"
	stopIdle     StopCause = "idle"
	stopShutdown StopCause = "shutdown_request"
	stopClosed   StopCause = "server_closed"
	stopAsked    StopCause = "stopped"
	stopMoved    StopCause = "moved"
	stopChanged  StopCause = "settings_changed"
)

// describe tells the user of a sandbox's next cell.
func (c StopCause) describe() string {
	switch c {
	case stopIdle:
		return "The sandbox was idle, and so was stopped."
	case stopClosed:
		return "The server was restarted."
	case stopMoved:
		return "The sandbox was moved to another worker."
	case stopChanged:
		return "The sandbox's settings were changed."
	default:
		return "The sandbox was stopped."
	}
}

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
	NoSandbox
	NoCommand
	NoPort
	NoWorkspace
	TooManyRequests
	TooManySandboxes
	SettingsDiffer
	Damaged
	StoreFull
	// Conflict is a sandbox that cannot be used as things are.
	Conflict
	// Stopped is a cell that was cut short, with its kernel, its sandbox or the pool.
	Stopped
	ShuttingDown
	// MemoryFull is a box that was not started, because the container has no room.
	MemoryFull
	// NoBox is a host where boxes fail to start.
	NoBox
	// Moving is a sandbox, or a whole pool, that is being handed to other workers.
	Moving
	// Elsewhere is a request that a router should have sent to another worker.
	Elsewhere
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
