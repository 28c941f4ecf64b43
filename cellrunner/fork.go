package cellrunner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/cellrunner/internal/supply"
	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// MaxForks is how many forks of one kernel, and of those forks, may live at once.
const MaxForks = warmbox.MaxForks

// inheritance is what a forked sandbox holds for its first kernel.
type inheritance struct {
	boot     *supply.Boot
	language *language.Language
	count    int
	damage   damage
	warnings []string
}

// Fork makes count copies of a warm Python kernel, after any cell that is running. Each has the kernel's
// variables, and a sandbox of its own with the same settings and a copy of the files. A fork can be forked,
// and outlives this kernel and its sandbox. Closing it removes its files.
//
// Threads, child processes, connections and checkpoints are not copied; [Kernel.ForkWarnings] names what
// a fork lacks. It makes all of them or none. A kernel that cannot be forked, and a limit, give ErrInvalid.
func (k *Kernel) Fork(ctx context.Context, count int) ([]*Kernel, error) {
	if count < 1 || count > MaxForks {
		return nil, errForkCount(count)
	}
	sandboxes, err := k.ForkInto(ctx, make([]string, count))
	forks := make([]*Kernel, len(sandboxes))
	for i, sb := range sandboxes {
		forks[i], _ = sb.NewKernel(KernelOptions{}) // nobody else could have closed it
		forks[i].ownsSandbox = true
	}
	return forks, err
}

func errForkCount(count int) error {
	return invalidf("the count of forks is %d; it must be from 1 to %d", count, MaxForks)
}

// ForkInto is Fork for a caller that chooses the folders, which must be empty, and the kernels' options.
// "" stands for a temporary folder. It returns a sandbox for each, whose first [Sandbox.NewKernel] is the
// fork. The caller closes the sandboxes. After an error, a folder may hold part of a copy.
func (k *Kernel) ForkInto(ctx context.Context, workspaces []string) ([]*Sandbox, error) {
	if len(workspaces) < 1 || len(workspaces) > MaxForks {
		return nil, errForkCount(len(workspaces))
	}
	if err := k.canFork(); err != nil {
		return nil, err
	}
	t, err := k.hold(ctx, inOrder)
	if err != nil {
		return nil, err
	}
	defer k.scheduler.release(t)
	c := k.newCall(t, Cell{})
	defer c.finish()
	if _, stopped := k.awaitsRestart(); stopped || k.untold != nil {
		return nil, invalidf("there is no state to fork, since the kernel lost its variables; restart it, or run a cell first")
	}
	parent, err := k.interpreter(ctx, c)
	if err != nil {
		return nil, err
	}
	var forks []*Sandbox
	err = c.waitFor(ctx, func(ctx context.Context) (err error) {
		forks, err = k.forkAll(ctx, parent, workspaces)
		return err
	})
	if err != nil {
		closeAll(forks)
	}
	switch {
	case err == nil:
		return forks, nil
	case !parent.Alive():
		return nil, k.announceLoss(&stateLostError{k.lose(parent)})
	case errors.Is(err, errInterrupted):
		return nil, invalidf("no fork was made, because the kernel was interrupted")
	case errors.Is(err, interp.ErrCannotFork):
		return nil, invalidf("this kernel cannot be forked, because %s", k.sb.whyNoFork(parent))
	case ctx.Err() != nil || errors.Is(err, ErrClosed):
		return nil, cmp.Or(ctx.Err(), ErrClosed)
	}
	return nil, invalidf("no fork was made: %w", err)
}

func (k *Kernel) canFork() error {
	switch cfg := &k.sb.cfg; {
	case !k.language.CanFork():
		return invalidf("only a Python kernel can be forked, because a %s kernel cannot be copied; take a snapshot of its files instead", k.language.Name)
	case k.ephemeral:
		return invalidf("an ephemeral kernel has no state to fork; leave out --ephemeral")
	case cfg.RealPaths || cfg.Untrusted:
		return invalidf("a kernel with --untrusted, or with a notebook's lasting home, cannot be forked")
	}
	return nil
}

// mayFork reports whether any of the sandbox's kernels may be asked to.
func (c Config) mayFork() bool { return !c.RealPaths && !c.Untrusted && !c.Ephemeral && !c.OneRun }

func (sb *Sandbox) whyNoFork(parent interp.Interpreter) string {
	switch {
	case sb.cfg.Engine == warmbox.EngineKern:
		return "a kern box cannot allow that safely; use --engine auto or builtin"
	case parent.Hello().Engine == warmbox.EngineKern:
		return "it runs under kern, which cannot allow that safely. --image and --profile need kern; " +
			"otherwise `kern-kernel doctor --engine builtin` says what is missing"
	}
	return "the container around kern-kernel has taken the one seccomp listener that a process can have"
}

// forkAll is called by the request that holds the kernel. After an error, some of the result may be nil.
func (k *Kernel) forkAll(ctx context.Context, parent interp.Interpreter, workspaces []string) ([]*Sandbox, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	forks, turns := make([]*Sandbox, len(workspaces)), supply.NewTurns()
	var forking sync.WaitGroup
	for i, workspace := range workspaces {
		forking.Go(func() {
			var err error
			forks[i], err = k.forkOne(ctx, parent, workspace, turns)
			if err != nil {
				fail(err)
			}
		})
	}
	forking.Wait()
	return forks, context.Cause(ctx)
}

func closeAll(sandboxes []*Sandbox) {
	var closing sync.WaitGroup
	for _, sb := range sandboxes {
		if sb != nil {
			closing.Go(func() { _ = sb.Close() }) // the fork's error is the one to report
		}
	}
	closing.Wait()
}

func (k *Kernel) forkOne(ctx context.Context, parent interp.Interpreter, workspace string, turns chan struct{}) (*Sandbox, error) {
	sb, err := Open(ctx, k.sb.forkConfig(workspace, Language(k.language.Name)))
	if err != nil {
		return nil, err
	}
	fork, err := sb.place.supply().Fork(ctx, parent, k.language, turns)
	if err != nil {
		return nil, errors.Join(err, sb.Close())
	}
	sb.inherited = &inheritance{
		boot: fork.Boot, language: k.language, count: k.count, warnings: describeMissing(fork),
		damage: k.damage.with(damage{Lacks: fork.Missing.Lacks}),
	}
	return sb, nil
}

// forkConfig returns the settings of a fork's sandbox. Its files come with the fork, so it has no set-up.
func (sb *Sandbox) forkConfig(workspace string, l Language) Config {
	cfg := sb.Config()
	cfg.Workspace, cfg.OwnWorkspace, cfg.Language, cfg.Found = workspace, true, l, nil
	cfg.Setup, cfg.Base, cfg.Prewarm, cfg.GrantStore = "", "", 0, nil
	cfg.Allow, _ = sb.grants.list()
	cfg.OnWarning = func(string) {} // the parent has shown them
	cfg.parent = sb.place.supply()
	cfg.aliases = sb.cfg.aliases
	if dir := cfg.parent.Launcher().Workspace(); !hostdirs.IsScratch(dir) {
		cfg.aliases = append(slices.Clip(cfg.aliases), dir)
	}
	return cfg
}

func describeMissing(fork supply.Fork) []string {
	return slices.Concat(
		naming("These databases were closed in the fork, which has its own copy of each: %s. Open each again.", fork.Missing.Databases),
		naming("These files changed while they were copied, so they were closed in the fork: %s. Open each again.", fork.Missing.Changed),
		naming("The fork shares these files with its parent, so it has closed them: %s. Open each again if both are to write it.", fork.Missing.Shared),
		naming("These connections were closed in the fork: %s.", fork.Missing.Connections),
		naming("The fork does not have these threads: %s.", fork.Missing.Threads),
		naming("These libraries lack their threads in the fork, and may hang or crash there: %s.", fork.Missing.Libraries),
		naming("These could not be read, so the fork has no copy of them: %s.", fork.Unread),
	)
}

// inherit returns the interpreter that a forked sandbox holds, if it is of that language and nobody has taken it.
func (sb *Sandbox) inherit(l *language.Language) *inheritance {
	sb.mu.Lock()
	defer sb.mu.Unlock()
	inherited := sb.inherited
	if inherited == nil || inherited.language != l {
		return nil
	}
	sb.inherited = nil
	return inherited
}

// ForkWarnings returns sentences for the user on what a fork does not have of its parent's: threads,
// connections, and files that it must open again. It is empty for any other kernel.
func (k *Kernel) ForkWarnings() []string { return slices.Clone(k.forkWarnings) }

// ForkCount returns the execution count that a fork began with, which was its parent's. It is zero for any
// other kernel.
func (k *Kernel) ForkCount() int { return k.forkCount }

// Sandbox returns the sandbox that the kernel runs in, which has its files.
func (k *Kernel) Sandbox() *Sandbox { return k.sb }

// StartTemplate starts the interpreter from which this sandbox's boxes are forked, and those of the
// sandboxes that have it as Config.Origin. It returns a sentence for each module of Config.Preload that
// every box must import itself. It does nothing where there can be no template.
func (sb *Sandbox) StartTemplate(ctx context.Context) []string {
	boxes := sb.place.supply()
	boxes.StartTemplate(ctx, language.Named(sb.cfg.Language))
	return boxes.TemplateNotes()
}

// HasOldModules reports whether the sandbox's first box came from the template of Config.Origin, and a
// new one could differ from it in the modules of Config.Preload. A sandbox that is kept as a spare is then of no use.
func (sb *Sandbox) HasOldModules() bool { return sb.place.supply().HasOldModules() }
