package cellrunner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/cellrunner/internal/supply"
	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// supplier is where a sandbox gets its interpreters: a [supply.Supply].
type supplier interface {
	Take(*language.Language) *supply.Boot
	StartProgram(argv []string, sink interp.Sink) *supply.Boot
	AwaitSetup(ctx context.Context, progress func(string)) error
	Describe(*language.Language) supply.Description
	Locate(dir, path string) warmbox.Place
	Unseen() []string
	Warnings() []string
	Folders() supply.Folders
	Strays() []warmbox.Stray
	Close() error
}

// Sandbox is a policy and a workspace, which all of its boxes share. It is safe for concurrent use.
type Sandbox struct {
	cfg       Config
	scratch   *hostdirs.Scratch // the temporary workspace, if it is one
	layer     *warmbox.Layer    // nil unless Config.Untrusted
	workspace *warmbox.Workspace
	place     place
	madeDir   bool // Open created Config.Workspace
	grants    grants
	warnings  []string       // set by Open
	warned    atomic.Bool    // a run has shown the warnings
	runs      sync.WaitGroup // calls of Run, which use the workspace
	close     func() error

	mu      sync.Mutex
	closed  bool
	boxes   supplier // replaced when a grant is revoked
	kernels map[*Kernel]struct{}
	// inherited is nil unless the sandbox is a fork that has had no kernel.
	inherited *inheritance
}

// Open checks cfg and prepares a sandbox, which the caller must Close. The set-up command and the spare
// boxes start in the background, and ctx bounds only Open itself. A bad setting gives ErrInvalid, and
// a missing interpreter or engine gives a *Fault.
func Open(ctx context.Context, cfg Config) (*Sandbox, error) {
	cfg, err := cfg.complete()
	if err != nil {
		return nil, err
	}
	sb := newSandbox(cfg)
	if err := sb.prepare(ctx); err != nil {
		_ = sb.Close() // err is the one to report
		if sb.madeDir {
			_ = os.Remove(sb.cfg.Workspace) // a refusal leaves nothing behind
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, startupError(err)
	}
	if cfg.OnWarning != nil {
		for _, warning := range sb.Warnings() {
			cfg.OnWarning(warning)
		}
	}
	return sb, nil
}

func newSandbox(cfg Config) *Sandbox {
	sb := &Sandbox{cfg: cfg, kernels: map[*Kernel]struct{}{}}
	sb.grants.cfg = &sb.cfg
	sb.close = sync.OnceValue(sb.shutDown)
	return sb
}

func (sb *Sandbox) prepare(ctx context.Context) error {
	if err := sb.openWorkspace(ctx); err != nil {
		return err
	}
	if err := sb.place.open(sb.cfg.Workspace, sb.layer != nil); err != nil {
		return err
	}
	sb.workspace.SetLimit(sb.cfg.Disk)
	warnings, err := sb.openSupply(ctx)
	if err == nil {
		sb.warnings = append(sb.supply().Warnings(), warnings...)
	}
	return err
}

// openSupply gives the sandbox a new supply, with its grants. An earlier one is closed first, unless
// the new one cannot be made.
func (sb *Sandbox) openSupply(ctx context.Context) (warnings []string, err error) {
	cfg := &sb.cfg
	program := func(l *language.Language) string { return *cfg.Interpreter(Language(l.Name)) }
	policy := cfg.policy()
	policy.Workspace = sb.place.current(policy.Workspace)
	policy.OnRefused, policy.Disk = sb.grants.connectionRefused, sb.workspace
	policy.WillWrite, policy.Layer = sb.grants.writablePaths(), sb.layer
	var origin *supply.Supply
	if cfg.Origin != nil {
		origin = cfg.Origin.place.supply()
	}
	opened, err := supply.Open(ctx, supply.Options{
		Policy: policy, Workspace: sb.workspace, Shared: sb.scratch == nil && sb.layer == nil,
		Language: language.Named(cfg.Language), Spares: cfg.Prewarm, Program: program,
		Find: func(ctx context.Context, l *language.Language, writable []string) (*warmbox.Interpreter, error) {
			if cfg.Found != nil && l == language.Named(cfg.Language) {
				return cfg.Found, nil
			}
			now := policy
			now.WillWrite = writable
			return findInterpreter(ctx, Language(l.Name), program(l), now)
		},
		Shell: string(cfg.Shell), MaxOutput: cfg.MaxOutput, Setup: cfg.Setup, Commands: cfg.Commands,
		Preload: cfg.Preload, Forks: cfg.mayFork(), Origin: origin, Parent: cfg.parent,
		Connects: sb.grants.connects, RefuseInstall: sb.grants.refuseInstall,
	})
	if err != nil {
		return nil, err
	}
	for _, entry := range cfg.CellEnv {
		opened.AddEnv(entry)
	}
	sb.mu.Lock()
	earlier := sb.boxes
	sb.boxes = opened
	sb.mu.Unlock()
	sb.place.use(opened)
	if earlier != nil {
		_ = earlier.Close() // its boxes have been killed, whatever else failed
	}
	warnings, err = sb.grants.applyAll(ctx, opened)
	if err == nil || earlier != nil { // a running kernel goes on with fewer grants
		opened.Begin()
	}
	return append(warnings, sb.unseenInstalls(opened)...), err
}

func (sb *Sandbox) supply() supplier {
	sb.mu.Lock()
	defer sb.mu.Unlock()
	return sb.boxes
}

func (sb *Sandbox) openWorkspace(ctx context.Context) (err error) {
	if sb.cfg.Workspace == "" {
		sb.scratch, err = hostdirs.NewScratch("workspace")
		if err != nil {
			return err
		}
		sb.cfg.Workspace = sb.scratch.Path
	} else if err := sb.makeWorkspace(); err != nil {
		return invalidf("cannot use %s as the workspace: %w", sb.cfg.Workspace, err)
	}
	if err := sb.useBase(); err != nil {
		return err
	}
	if sb.cfg.Untrusted {
		return sb.openLayer(ctx)
	}
	sb.workspace, err = warmbox.OpenWorkspace(sb.cfg.Workspace)
	return err
}

func (sb *Sandbox) makeWorkspace() error {
	dir, err := filepath.Abs(sb.cfg.Workspace)
	if err != nil {
		return err
	}
	sb.cfg.Workspace = dir
	err = os.Mkdir(dir, 0o755) // not its parents too, since then the path is most likely a typo
	if err == nil {
		sb.madeDir = true
		return nil
	}
	switch info, statErr := os.Stat(dir); {
	case statErr == nil && info.IsDir():
		return nil
	case statErr == nil:
		return errors.New("it is a file; give --workspace a folder")
	case errors.Is(err, os.ErrNotExist):
		return fmt.Errorf("there is no folder %s; check the path, or create that first", filepath.Dir(dir))
	}
	return fmt.Errorf("%w; give --workspace a folder that you can write", err)
}

// Workspace returns the folder that the boxes see as /workspace. It is valid until Close.
func (sb *Sandbox) Workspace() *warmbox.Workspace {
	sb.followWorkspace()
	return sb.workspace
}

// Dir returns the folder that cells start in, as they see it. It is a name of the workspace.
func (sb *Sandbox) Dir() string { return sb.supply().Folders().Start }

// Warnings says, in messages for the user, which repositories and environments cells can change,
// and which stored grants were left out.
// They reach the user without this call; see Config.OnWarning.
func (sb *Sandbox) Warnings() []string { return slices.Clone(sb.warnings) }

// unheardWarnings returns the warnings that a cell has to show, since no callback took them.
func (sb *Sandbox) unheardWarnings() []string {
	if sb.cfg.OnWarning != nil {
		return nil
	}
	return sb.Warnings()
}

// Config returns the sandbox's settings, with the defaults and the workspace's path filled in.
func (sb *Sandbox) Config() Config {
	cfg, limits := sb.cfg, sb.grants.timeouts()
	cfg.Timeout, cfg.MaxTimeout, cfg.parent, cfg.aliases = limits.usual, limits.most, nil, nil
	return cfg
}

// Refused lists the grants that cells have lacked, in the form of Config.Allow.
func (sb *Sandbox) Refused() []string {
	_, refused := sb.grants.list()
	return refused
}

// Close closes the sandbox's kernels, ends its runs, and removes a temporary workspace. When it
// returns, no box is left. Further calls return the same error.
func (sb *Sandbox) Close() error { return sb.close() }

func (sb *Sandbox) shutDown() error {
	sb.mu.Lock()
	sb.closed = true
	kernels := slices.Collect(maps.Keys(sb.kernels))
	sb.mu.Unlock()
	var closing sync.WaitGroup
	for _, k := range kernels {
		closing.Go(func() { _ = k.close() })
	}
	closing.Wait()

	sb.place.close()
	var errs []error
	if boxes := sb.supply(); boxes != nil {
		errs = append(errs, boxes.Close())
	}
	sb.runs.Wait()
	if sb.workspace != nil {
		errs = append(errs, sb.workspace.Close())
	}
	sb.closeLayer()
	if sb.scratch != nil {
		errs = append(errs, sb.scratch.Remove())
	}
	return errors.Join(errs...)
}

// enter counts a run that Close waits for; the caller ends it with sb.runs.Done.
func (sb *Sandbox) enter() error {
	sb.mu.Lock()
	defer sb.mu.Unlock()
	if sb.closed {
		return ErrClosed
	}
	sb.runs.Add(1)
	return nil
}

func (sb *Sandbox) register(k *Kernel) error {
	sb.mu.Lock()
	defer sb.mu.Unlock()
	if sb.closed {
		return ErrClosed
	}
	sb.kernels[k] = struct{}{}
	return nil
}

func (sb *Sandbox) unregister(k *Kernel) {
	sb.mu.Lock()
	defer sb.mu.Unlock()
	delete(sb.kernels, k)
}
