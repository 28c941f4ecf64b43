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

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// Sandbox is a policy and a workspace, which all of its boxes share. It is safe for concurrent use.
type Sandbox struct {
	cfg       Config
	scratch   *hostdirs.Scratch // the temporary workspace, if it is one
	workspace *warmbox.Workspace
	launcher  *warmbox.Launcher
	madeDir   bool   // Open created Config.Workspace
	setup     *setup // nil without Config.Setup

	interpreters map[Language]func() (*warmbox.Interpreter, error)
	compileShim  sync.Once
	limits       atomic.Pointer[warmbox.Limits] // those of the latest box

	ctx    context.Context // ends every box
	cancel context.CancelFunc
	work   sync.WaitGroup // all that may own a box
	close  func() error

	mu      sync.Mutex
	closed  bool
	kernels map[*Kernel]struct{}
	spares  []*boot
}

// Open checks cfg and prepares a sandbox, which the caller must Close. The set-up command and the spare
// boxes start in the background, and ctx bounds only Open itself. A bad setting gives ErrInvalid, and
// a missing interpreter or engine gives a *Fault.
func Open(ctx context.Context, cfg Config) (*Sandbox, error) {
	cfg, err := cfg.complete()
	if err != nil {
		return nil, err
	}
	sb := &Sandbox{cfg: cfg, kernels: map[*Kernel]struct{}{}}
	sb.ctx, sb.cancel = context.WithCancel(context.WithoutCancel(ctx))
	sb.close = sync.OnceValue(sb.shutDown)

	stop := context.AfterFunc(ctx, sb.cancel)
	err = sb.prepare()
	if !stop() {
		return nil, errors.Join(ctx.Err(), sb.Close())
	} else if err != nil {
		_ = sb.Close() // err is the one to report
		if sb.madeDir {
			_ = os.Remove(sb.cfg.Workspace) // a refusal leaves nothing behind
		}
		return nil, startupError(err)
	}
	if cfg.Setup != "" {
		sb.setup = sb.startSetup()
	}
	sb.refill()
	return sb, nil
}

func (sb *Sandbox) prepare() (err error) {
	if err := sb.openWorkspace(); err != nil {
		return err
	}
	sb.interpreters = map[Language]func() (*warmbox.Interpreter, error){
		Python: sync.OnceValues(func() (*warmbox.Interpreter, error) {
			return warmbox.FindPython(sb.ctx, sb.cfg.Python, sb.cfg.Workspace)
		}),
		Node: sync.OnceValues(func() (*warmbox.Interpreter, error) {
			return warmbox.FindNode(sb.ctx, sb.cfg.Node, sb.cfg.Workspace)
		}),
	}
	sb.launcher, err = sb.newLauncher(sb.cfg.policy())
	return err
}

func (sb *Sandbox) newLauncher(policy warmbox.Policy) (*warmbox.Launcher, error) {
	if sb.cfg.Image != "" {
		return warmbox.NewLauncher(policy)
	}
	var found []*warmbox.Interpreter
	if find := sb.interpreters[sb.cfg.Language]; find != nil {
		interpreter, err := find()
		if err != nil {
			return nil, err
		}
		found = append(found, interpreter)
	}
	if sb.cfg.Language != Python && sb.cfg.Engine != warmbox.EngineBuiltin { // kern may be beside Python
		if python, err := sb.interpreters[Python](); err == nil {
			found = append(found, python)
		}
	}
	return warmbox.NewLauncher(policy, found...)
}

func (sb *Sandbox) openWorkspace() (err error) {
	if sb.cfg.Workspace == "" {
		if sb.scratch, err = hostdirs.NewScratch("workspace"); err != nil {
			return err
		}
		sb.cfg.Workspace = sb.scratch.Path
	} else if err := sb.makeWorkspace(); err != nil {
		return invalidf("cannot use %s as the workspace: %w", sb.cfg.Workspace, err)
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
	if sb.madeDir = err == nil; sb.madeDir {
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
func (sb *Sandbox) Workspace() *warmbox.Workspace { return sb.workspace }

// Warnings says, in messages for the user, which repositories and environments cells can change.
func (sb *Sandbox) Warnings() []string { return sb.launcher.Warnings() }

// Config returns the sandbox's settings, with the defaults and the workspace's path filled in.
func (sb *Sandbox) Config() Config { return sb.cfg }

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
		closing.Go(func() { _ = k.Close() })
	}
	closing.Wait()
	sb.cancel()
	sb.work.Wait()

	var errs []error
	if sb.launcher != nil {
		errs = append(errs, sb.launcher.Close())
	}
	if sb.workspace != nil {
		errs = append(errs, sb.workspace.Close())
	}
	if sb.scratch != nil {
		errs = append(errs, sb.scratch.Remove())
	}
	return errors.Join(errs...)
}

// enter counts a piece of work that Close waits for; the caller ends it with sb.work.Done.
func (sb *Sandbox) enter() error {
	sb.mu.Lock()
	defer sb.mu.Unlock()
	if sb.closed {
		return ErrClosed
	}
	sb.work.Add(1)
	return nil
}

// trackFiles returns a function that lists what has changed in the workspace since this call.
func (sb *Sandbox) trackFiles(cell *Cell) func() []warmbox.FileChange {
	if sb.cfg.SkipFiles || cell.SkipFiles {
		return func() []warmbox.FileChange { return nil }
	}
	mark := sb.workspace.Mark()
	return func() []warmbox.FileChange { return sb.workspace.Changes(mark) }
}
