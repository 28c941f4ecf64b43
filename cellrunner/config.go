package cellrunner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/supply"
	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/internal/hostpath"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// Language is what a cell is written in.
type Language string

// The languages. Each Bash cell runs in a fresh box, unless Config.Commands gives it a lasting shell.
const (
	Python Language = "python"
	Node   Language = "node"
	Bash   Language = "bash"
)

// Shell is the Python shell that runs cells.
type Shell string

// The shells.
const (
	// ShellPlain needs only the standard library, and starts fastest.
	ShellPlain Shell = "plain"
	// ShellIPython is IPython's InteractiveShell, with magics and widgets.
	ShellIPython Shell = "ipython"
	// ShellAuto is ShellIPython where the box can import it, and otherwise ShellPlain.
	ShellAuto Shell = "auto"
)

// OnTimeout is what happens to a warm cell at its deadline.
type OnTimeout string

// The choices at a deadline.
const (
	// OnTimeoutTeardown ends the box and all its processes.
	OnTimeoutTeardown OnTimeout = "teardown"
	// OnTimeoutInterrupt interrupts the cell, and tears down only if that is ignored for two seconds.
	OnTimeoutInterrupt OnTimeout = "interrupt"
)

// AfterFault is what the next cell meets once a kernel has lost its interpreter.
type AfterFault string

// The choices after a fault or a crash. The last two hold until the kernel is restarted.
const (
	// AfterFaultRestart runs the next cell in a new interpreter.
	AfterFaultRestart AfterFault = "restart"
	// AfterFaultRefuse fails later cells without running them.
	AfterFaultRefuse AfterFault = "refuse"
	// AfterFaultEphemeral runs each later cell in a fresh box.
	AfterFaultEphemeral AfterFault = "ephemeral"
)

// Config describes a sandbox. Every field may be left zero.
type Config struct {
	// Language is that of cells and kernels that name none. Default: Python.
	Language Language
	// Engine makes the boxes. Default: kern if it is found, otherwise the built-in one, which also makes
	// each Python box that comes from a template or may be forked.
	Engine warmbox.Engine
	// Python and Node are the interpreters. Default: from PATH, which is the image's if there is one.
	Python, Node string
	// Image is an OCI image to run in, instead of the host's interpreters. It needs kern.
	Image string
	// Shell is the Python shell. Default: ShellPlain.
	Shell Shell
	// Workspace is the host folder that boxes see as /workspace, and at its real path. It is created
	// if it is missing and its parent is not.
	// Default: a temporary folder, which Close removes.
	Workspace string
	// OwnWorkspace says that only boxes use the workspace, and that the host runs nothing from it. Its
	// repositories and environments then stay writable in later boxes, and git has a default identity.
	OwnWorkspace bool
	// RealPaths makes boxes look like the user's machine, as a notebook needs. Cells start at the
	// workspace's real path. Their home has the path of the user's, but is a private folder on disk that
	// lasts, one for each workspace. Their /tmp and /var/tmp are on disk, and do not count as memory.
	RealPaths bool

	// Timeout is how long a cell may run. Waiting for input does not count. Default: 30 seconds.
	Timeout time.Duration
	// MaxTimeout is the most that one cell may ask for instead. Default: Timeout.
	MaxTimeout time.Duration
	// Memory is each box's limit in bytes. Default: a profile's, or else DefaultMemory.
	Memory int64
	// DefaultMemory applies where neither Memory nor a profile sets a limit. Default: 512 MiB.
	DefaultMemory int64
	// Pids limits each box's processes and threads. Default: 256.
	Pids int
	// CPUs limits each box's CPU time, in cores. It needs a cgroup. Default: no limit.
	CPUs float64
	// Disk limits what the workspace holds, in bytes. Default: no limit.
	Disk int64
	// MaxOutput limits each of a cell's stdout, stderr and rich output, in bytes. The rest is dropped
	// and reported. Default: 64 MiB.
	MaxOutput int64
	// RequireLimits refuses to start a box unless cgroups enforce Memory and Pids.
	RequireLimits bool

	// OnTimeout is what happens at a warm cell's deadline. Default: OnTimeoutTeardown.
	OnTimeout OnTimeout
	// AfterFault is what follows the loss of a kernel's interpreter. Default: AfterFaultRefuse.
	AfterFault AfterFault
	// Ephemeral makes kernels run every cell in a fresh box.
	Ephemeral bool
	// Commands gives each kernel's box [Kernel.StartCommand] and a lasting shell, in which the kernel
	// runs the Bash cells that are not Ephemeral. Such a box sees both interpreters.
	Commands bool
	// Rollback makes Python kernels take a checkpoint before each cell, and return to it if the cell
	// times out, runs out of memory or crashes.
	Rollback bool
	// Prewarm is how many started, unused boxes wait for the next ephemeral run or restart.
	Prewarm int
	// Preload names modules to import before a box is handed out: Node's if that is Language, and
	// otherwise Python's. Python imports them once, in the template from which boxes are forked.
	Preload []string
	// Origin, if set, is a sandbox with the same settings in which no cell runs. Boxes are forked from its
	// template wherever they would start as its own do. See [Sandbox.StartTemplate].
	Origin *Sandbox `json:"-"`
	// OneRun says that the sandbox is closed after its first run, so no message may say that a temporary
	// workspace is kept.
	OneRun bool
	// SkipFiles sets Cell.SkipFiles for every cell.
	SkipFiles bool
	// OnWarning is given each of [Sandbox.Warnings] before Open returns. If it is nil, they go to the
	// stderr of each kernel's first counted cell, and of the sandbox's first run.
	OnWarning func(string) `json:"-"`

	// Found, if set, is the interpreter of Language, so that Open does not look for one.
	Found *warmbox.Interpreter `json:"-"`
	// Setup is a shell command that runs once, in its own box, with the network on. pip and npm
	// install into the workspace's .deps folder. It is skipped when nothing has changed.
	Setup string
	// Base is the workspace of another sandbox, whose Setup has ended and which no cell can change. This
	// one can import its packages, which it cannot change either, and gets a copy of its other files.
	Base string
	// DepsReadOnly keeps cells from changing .deps.
	DepsReadOnly bool
	// Network gives boxes the host's network, its loopback included.
	Network bool
	// EgressAllow lets boxes reach these domains only.
	EgressAllow []string
	// Mounts are further host paths that boxes see.
	Mounts []warmbox.Mount
	// Hide names host files and sockets that boxes must not reach, even inside the workspace or a mount.
	Hide []string
	// Env holds K=V variables for cells.
	Env []string
	// CellEnv is as Env, but for values that are no more trusted than a cell: no box that installs gets them.
	CellEnv []string
	// Profiles are kern's resource profiles, as KIND:NAME.
	Profiles []string

	// Untrusted is for a stranger's code. Output passes an allow-list, so that none of it runs script in a
	// front end. Writes to the workspace go to a layer that is thrown away, and GrantStore is ignored.
	Untrusted bool

	// Allow holds grants, as KIND or KIND=VALUE. The kinds are project, read, write, connect, expose,
	// env, install, settings, gpu, memory and timeout; docs/grants.md describes them.
	Allow []string
	// GrantDir is where relative paths in grants start, and where the project is looked for.
	// Default: Workspace if one is named, or else the current folder.
	GrantDir string
	// GrantStore adds the grants that a person has recorded, and lets "%kern allow" ask for more
	// through Cell.Input. Set it only if whoever answers may widen the sandbox.
	GrantStore GrantStore `json:"-"`
	// Audience chooses how messages word the way to a grant.
	Audience Audience

	// A fork has these.
	parent  *supply.Supply
	aliases []string
}

const maxPrewarm = 256

var (
	// ErrInvalid matches, with errors.Is, every error that a bad setting or request causes.
	ErrInvalid = errors.New("invalid setting or request")
	// ErrClosed is returned by a sandbox or kernel that was closed.
	ErrClosed = supply.ErrClosed
)

// invalidError matches ErrInvalid without adding to its message.
type invalidError struct{ error }

func (invalidError) Is(target error) bool { return target == ErrInvalid }
func (e invalidError) Unwrap() error      { return e.error }

// invalid marks an error as ErrInvalid, and leaves nil as it is.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return invalidError{err}
}

func invalidf(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }

// complete fills in the defaults and checks the settings that warmbox does not.
func (c Config) complete() (Config, error) {
	c.Language = cmp.Or(c.Language, Python)
	c.Shell = cmp.Or(c.Shell, ShellPlain)
	c.OnTimeout = cmp.Or(c.OnTimeout, OnTimeoutTeardown)
	c.AfterFault = cmp.Or(c.AfterFault, AfterFaultRefuse)
	c.Timeout = cmp.Or(c.Timeout, min(30*time.Second, cmp.Or(c.MaxTimeout, 30*time.Second)))
	c.MaxTimeout = cmp.Or(c.MaxTimeout, c.Timeout)
	c.MaxOutput = min(cmp.Or(c.MaxOutput, 64<<20), 1<<50) // so that sums of it cannot overflow
	c.Allow, c.Preload = slices.Clone(c.Allow), slices.Clone(c.Preload)
	if c.Untrusted {
		c.GrantStore = nil
	}
	c.GrantDir = hostpath.Absolute(cmp.Or(c.GrantDir, c.Workspace, "."))
	l, languageErr := c.Language.record()
	if err := cmp.Or(
		languageErr, checkPreload(c.Preload),
		oneOf("--shell", c.Shell, ShellAuto, ShellIPython, ShellPlain),
		oneOf("--on-timeout", c.OnTimeout, OnTimeoutTeardown, OnTimeoutInterrupt),
		oneOf("--after-fault", c.AfterFault, AfterFaultRestart, AfterFaultRefuse, AfterFaultEphemeral),
	); err != nil {
		return c, err
	}
	switch {
	case c.Timeout < 0:
		return c, invalidf("--timeout is %s; it must be above zero", units.FormatDuration(c.Timeout))
	case c.MaxTimeout < c.Timeout:
		return c, invalidf("--max-timeout (%s) is below --timeout (%s); raise the first or lower the second",
			units.FormatDuration(c.MaxTimeout), units.FormatDuration(c.Timeout))
	case c.MaxOutput < 0:
		return c, invalidf("--max-output is %d; it must be above zero", c.MaxOutput)
	case c.Disk < 0:
		return c, invalidf("--disk is %d; it must be above zero", c.Disk)
	case c.Prewarm < 0 || c.Prewarm > maxPrewarm:
		return c, invalidf("--prewarm is %d; it must be from 0 to %d", c.Prewarm, maxPrewarm)
	case strings.ContainsRune(c.Setup, 0):
		return c, invalidf("--setup holds a NUL byte; remove it")
	case c.Rollback:
		if err := canCheckpoint(l, c.Ephemeral); err != nil {
			return c, invalidf("--rollback cannot be used: %w", err)
		}
	}
	return c, nil
}

func checkPreload(modules []string) error {
	if err := language.CheckPreload(modules); err != nil {
		return invalidf("--preload %w", err)
	}
	return nil
}

// forOneCell returns the settings of a sandbox that runs only cell.
func (c Config) forOneCell(cell Cell) Config {
	c.Language, c.Prewarm, c.OneRun = cmp.Or(cell.Language, c.Language), 0, true
	if len(cell.Argv) > 0 {
		c.Language = Bash // which needs no interpreter on the host
	}
	return c
}

// Interpreter returns the field that chooses a language's interpreter, or nil if it has none.
func (c *Config) Interpreter(l Language) *string {
	return map[Language]*string{Python: &c.Python, Node: &c.Node}[l]
}

// FindInterpreter finds the interpreter of a warm language on the host, as Open does. program is the
// value of [Config.Interpreter], and may be empty.
func FindInterpreter(ctx context.Context, l Language, program, workspace string) (*warmbox.Interpreter, error) {
	return findInterpreter(ctx, l, program, warmbox.Policy{Workspace: workspace})
}

func findInterpreter(ctx context.Context, l Language, program string, p warmbox.Policy) (*warmbox.Interpreter, error) {
	switch l {
	case Python:
		return p.FindPython(ctx, program)
	case Node:
		return p.FindNode(ctx, program)
	}
	return nil, invalidf("%s has no interpreter to choose", l)
}

// DescribeNetwork says what boxes can reach: "off", "on", or "only" and a list of hosts.
func (c Config) DescribeNetwork() string {
	reachable := slices.Clone(c.EgressAllow)
	for _, text := range c.Allow {
		if g, err := grant.Parse(text); err == nil && g.Kind == grant.Connect {
			reachable = append(reachable, g.Value)
		}
	}
	switch {
	case c.Network:
		return "on"
	case len(reachable) > 0:
		return "only " + strings.Join(reachable, ", ")
	}
	return "off"
}

func (l Language) record() (*language.Language, error) {
	return language.Named(l), oneOf("the language", string(l), language.Names()...)
}

func oneOf[T ~string](what string, value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	names := make([]string, len(allowed))
	for i, name := range allowed {
		names[i] = string(name)
	}
	last := len(names) - 1
	return invalidf("%s is %q; use %s or %s", what, string(value), strings.Join(names[:last], ", "), names[last])
}

func (c Config) policy() warmbox.Policy {
	return warmbox.Policy{
		Engine: c.Engine, Image: c.Image, Workspace: c.Workspace, Mounts: c.Mounts, Hide: c.Hide, Env: c.Env,
		Network: c.Network, EgressAllow: c.EgressAllow, Profiles: c.Profiles,
		Memory: c.Memory, DefaultMemory: c.DefaultMemory, Pids: c.Pids, CPUs: c.CPUs,
		RequireLimits: c.RequireLimits, DepsReadOnly: c.DepsReadOnly, RealPaths: c.RealPaths, OwnWorkspace: c.OwnWorkspace,
		Aliases: c.aliases,
	}
}
