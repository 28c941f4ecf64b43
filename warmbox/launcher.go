// Package warmbox starts, signals, watches and tears down boxes: rootless sandboxes that see the
// user's interpreter and the system's libraries read-only, one workspace, and nothing else.
//
// A Launcher holds a checked Policy and starts boxes under kern or the built-in engine. In both,
// the running program is executed again as the box's PID 1, where importing this package makes it
// a reaper before its main function runs. No box outlives the program that started it.
package warmbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/engine"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/gateway"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/interpreter"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/private"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/watch"
)

// Command is what a box runs.
type Command struct {
	Argv         []string       // Argv[0] is looked up on the box's PATH
	Env          []string       // added to the box's defaults; Policy.Env wins over it
	Path         []string       // folders of the box to put before the rest of PATH
	Interpreters []*Interpreter // mounted read-only and first on PATH; ignored with an image
	Mounts       []Mount        // the caller's own, which CheckSource does not see
	Setup        bool           // the set-up window: the network or the egress list, and DepsDir writable
	Bare         bool           // the box has none of the policy's files, variables and grants, and its command starts in /
	NullStdin    bool           // descriptor 0 is /dev/null, and the control socket is on 3 only
	Spawns       bool           // Box.Spawn works; under kern, that takes one more process
	NoControl    bool           // no control socket; descriptor 0 is /dev/null
	// Forks asks for a box in which others can be nested, for copies of its process. That takes the
	// built-in engine, which EngineAuto then prefers. [Box.CanHost] tells whether it is one.
	Forks bool
	// Template is Forks for a box whose copies count as new boxes, and not as its forks. It is refused
	// where it could host none.
	Template bool
}

// Launcher starts boxes under one policy. It is safe for concurrent use.
type Launcher struct {
	policy  Policy
	engine  engines
	config  *engine.Config
	dir     string
	home    *private.Home // nil if it is in memory
	paths   pathState
	system  systemState
	strays  strays
	notices notices
	unseen  []string // see Unseen
	fonts   plan.FontList
	network *gateway.Network

	mu         sync.Mutex // guards boxes; Box.Kill is called under it
	boxes      map[*Box]struct{}
	closed     context.Context
	markClosed context.CancelFunc
	starting   sync.WaitGroup
	inits      int         // boxes whose PID 1 has not gone
	left       bool        // Close has left the engine for the last of them to close
	noBuiltin  atomic.Bool // it has failed where kern has not
}

// engines is an *engine.Choice, which tests wrap.
type engines interface {
	Name() string
	Builtin() engine.Engine
	Use(ctx context.Context, start func(engine.Engine) error) error
	SetMemory(bytes int64) error
	Close() error
}

// maxStartTries bounds the starts of one box that end in engine.ErrInterrupted.
const maxStartTries = 3

var errLauncherClosed = errors.New("the launcher is closed")

// NewLauncher checks p and picks the engine. kern may sit beside one of interpreters, which also
// stay read-only in boxes that do not run them. It starts no box.
func NewLauncher(p Policy, interpreters ...*Interpreter) (*Launcher, error) {
	if err := p.settle(); err != nil {
		return nil, err
	}
	found := installations(interpreters)
	l := &Launcher{policy: p, boxes: map[*Box]struct{}{}, network: newNetwork(&p)}
	l.strays.seen = map[bool]bool{}
	l.openReach(interpreters)
	config := &engine.Config{
		Name: string(p.Engine), Image: p.Image, Profiles: p.Profiles,
		Memory: p.Memory, DefaultMemory: p.DefaultMemory, Pids: p.Pids, CPUs: p.CPUs, RequireLimits: p.RequireLimits,
		Writable: slices.Concat(p.writable(), p.WillWrite),
		KernDirs: convert(found, func(i *interpreter.Interpreter) string { return i.HostDir }),
	}
	var err error
	l.config = config
	l.engine, err = engine.Choose(config)
	if err != nil {
		return nil, err
	}
	if config.Program != "" { // a later grant may hold it
		l.paths.now.guarded = append(l.paths.now.guarded, config.Program)
	}
	l.system.memory, l.system.boxes, l.policy.CPUs = config.Memory, map[*Box]bool{}, config.CPUs
	l.paths.now.warnings = append(l.paths.now.warnings, diskWarnings(p.Disk)...)
	if config.CPUs > 0 && !config.Capped {
		l.paths.now.warnings = append(l.paths.now.warnings, "--cpus is not enforced. It needs a cgroup, and "+config.WhySoft()+".")
	}
	if p.RealPaths && p.Layer == nil {
		l.openHome()
	}
	l.closed, l.markClosed = context.WithCancel(context.Background())
	return l, nil
}

// Engine returns EngineKern or EngineBuiltin. EngineAuto may still fall back at the first Start.
func (l *Launcher) Engine() Engine { return Engine(l.engine.Name()) }

// Warnings names the repositories and environments that a box can change, though they would as a
// rule be read-only, those that could not be activated, and a home that cannot last. Each is a message for the user.
func (l *Launcher) Warnings() []string { return slices.Clone(l.paths.current().warnings) }

// Start makes a box and returns once its command has been executed. ctx bounds only the start.
// The caller must close the box and its three descriptors.
func (l *Launcher) Start(ctx context.Context, c Command) (*Box, error) {
	return l.launch(ctx, &c, func(ctx context.Context) (b *Box, err error) {
		try := func(e engine.Engine) (err error) {
			b, err = l.start(ctx, e, &c, nil)
			for tries := 1; errors.Is(err, engine.ErrInterrupted) && tries < maxStartTries; tries++ {
				b, err = l.start(ctx, e, &c, nil)
			}
			return err
		}
		if c.Template && !l.CanNest() {
			return nil, access.Refusef("only the builtin engine has templates")
		}
		triesBuiltin := c.Template || c.Forks && l.CanNest() && l.Engine() == EngineKern && !l.noBuiltin.Load()
		if triesBuiltin {
			err = try(l.engine.Builtin())
		}
		if !triesBuiltin || err != nil && !c.Template {
			err = l.engine.Use(ctx, try)
			l.noBuiltin.CompareAndSwap(false, triesBuiltin && err == nil)
		}
		return b, err
	})
}

// launch checks c, has its box made, and gives that what it must follow.
func (l *Launcher) launch(ctx context.Context, c *Command, start func(context.Context) (*Box, error)) (*Box, error) {
	if len(c.Argv) == 0 || c.Argv[0] == "" || strings.ContainsRune(strings.Join(c.Argv, ""), 0) {
		return nil, access.Refusef("a command needs a program, and no NUL byte in its arguments")
	}
	if err := cmp.Or(checkEnv(c.Env), ctx.Err()); err != nil {
		return nil, err
	}
	if l.policy.Image != "" {
		c.Interpreters = nil
	}
	for _, i := range c.Interpreters {
		if c.Setup && i != nil && i.Unvetted {
			return nil, access.Refusef("a cell may have made the environment of %s, so it does not get the network. "+
				"If it is yours, name it with --python", i.Path)
		}
	}
	l.mu.Lock()
	if l.closed.Err() != nil {
		l.mu.Unlock()
		return nil, errLauncherClosed
	}
	l.starting.Add(1)
	l.mu.Unlock()
	defer l.starting.Done()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(l.closed, func() { cancel(errLauncherClosed) })()

	b, err := start(ctx)
	if err != nil {
		return nil, err
	}
	l.strays.watch(b, b.private)
	b.onEnd = func() {
		l.paths.forget(b)
		l.system.forget(b)
		l.strays.end(b)
		if l.policy.keepsFonts() {
			l.fonts.Collect(b.private[0])
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.boxes, b)
	}
	if err := errors.Join(l.paths.track(ctx, b), l.system.track(ctx, b, c)); err != nil {
		return nil, b.discard(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.boxes[b] = struct{}{}
	return b, nil
}

// start makes one try: it plans the box, has the engine build it, and begins to watch it. host may be nil.
func (l *Launcher) start(ctx context.Context, e engine.Engine, c *Command, host *Box) (*Box, error) {
	interpreters := installations(c.Interpreters)
	policy := l.policyFor(c, interpreters)
	mounts, err := l.mountsFor(c, policy)
	if err != nil {
		return nil, err
	}
	files, view, err := l.layOut(plan.Request{
		Workspace: policy.Workspace, Layer: policy.Layer.inner(), Mounts: mounts, Interpreters: interpreters,
		Image:        policy.Image != "",
		Network:      policy.Network || c.Setup && len(policy.EgressAllow) == 0,
		DepsReadOnly: policy.DepsReadOnly && !c.Setup,
	}, c)
	if err != nil {
		return nil, err
	}
	memory, extras := l.system.forCommand(c)
	view.Memory = memory
	if err := view.AddExtras(extras); err != nil {
		return nil, errors.Join(err, files.close())
	}
	spec := &reaper.Spec{
		Argv: c.Argv, Path: strings.Join(c.Path, ":"), Dir: files.request.Dir,
		Private:      convert(view.Private, func(folder plan.Private) string { return folder.Path }),
		Env:          slices.Concat(view.Variables(files.request.Dir), l.variables(c, policy, interpreters, extras)),
		ControlStdin: !c.NullStdin && !c.NoControl,
		Spawns:       c.Spawns,
	}
	role := c.role(e, host)
	spec.MaxTasks = c.taskCeiling(policy.Pids, role)
	if policy.keepsFonts() {
		spec.Seeds = l.fonts.Seeds(policy.Workspace, policy.Image, memory)
	}
	how, err := e.Prepare(view, spec, role)
	if err != nil {
		return nil, errors.Join(err, files.close())
	}
	if host != nil {
		how.Host = &engine.Host{Family: host.nesting.family, IsOutermost: host.nesting.host == nil, Open: host.procs.OpenInit}
	}
	stores, disk := l.stores(), newDiskGuard(policy)
	uplink := l.connectEarly(ctx, &how, c.Setup)
	started, err := engine.Start(ctx, how, spec, !c.NoControl)
	if err != nil {
		uplink.close()
		return nil, errors.Join(err, files.close())
	}
	var empty *vacancy
	if host != nil {
		empty = &vacancy{streams: started.Guest, namespaces: how.Namespaces(), spec: spec, ready: make(chan struct{}, 1)}
	}
	caps := watch.Caps{Memory: memory, Pids: policy.Pids, CPUs: policy.CPUs}
	if c.Template {
		caps.Pids += templatesTasks
	}
	b := newBox(started, files, caps, stores, disk, empty)
	b.uplink, b.firstExtras, b.engine, b.onGone = *uplink, len(extras), Engine(e.Name()), l.countInit()
	b.takePlace(host, c.Template)
	if policy.RequireLimits && (!b.caps.HardMemory || !b.caps.HardPids || policy.CPUs > 0 && !b.caps.HardCPUs) {
		err = l.config.SoftLimitsError()
	} else if !view.Network {
		err = l.connectLate(ctx, b, c.Setup)
	}
	if err != nil {
		return nil, b.discard(err)
	}
	return b, nil
}

// variables returns all of a box's but those that say who the command is and where.
func (l *Launcher) variables(c *Command, p *Policy, interpreters []*interpreter.Interpreter, extras []plan.Extra) []string {
	return slices.Concat(envOf(extras), plan.Environment(interpreters, p.Image != ""),
		plan.ThreadPools(runtime.NumCPU(), p.Pids, p.CPUs), plan.Inherited(p.Image != ""), c.Env, l.network.Env(), p.Env)
}

// Likeness is the same for two commands, of any launchers, whose programs start alike: with the same
// arguments, variables, network and mounts, over any workspace.
func (l *Launcher) Likeness(c Command) string {
	_, extras := l.system.forCommand(&c)
	p := &l.policy
	return fmt.Sprintf("%q", []any{
		c.Argv, c.Path, l.variables(&c, p, installations(c.Interpreters), extras), l.dir, l.Home(),
		fmt.Sprint(p.Network, p.Mounts, p.Hide), convert(c.Mounts, func(m Mount) string { return m.Target }),
	})
}

// countInit counts a box's PID 1, until the result is called.
func (l *Launcher) countInit() (gone func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inits++
	return func() {
		l.mu.Lock()
		l.inits--
		isLast := l.inits == 0 && l.left
		l.mu.Unlock()
		if isLast {
			_ = l.engine.Close() // the next process to start a box clears what is left
		}
	}
}

func planMounts(mounts []Mount) []plan.Mount {
	return convert(mounts, func(m Mount) plan.Mount { return plan.Mount(m) })
}

// Close ends every box that is left, and waits for them. Start fails from then on.
func (l *Launcher) Close() error {
	l.mu.Lock()
	l.markClosed()
	l.mu.Unlock()
	l.starting.Wait()
	l.mu.Lock()
	var left []*Box
	for b := range l.boxes {
		b.Kill()
		left = append(left, b)
	}
	l.mu.Unlock()
	errs := make([]error, len(left))
	var closing sync.WaitGroup // all at once, so that the limits on the waits do not add up
	for i, b := range left {
		closing.Go(func() { errs[i] = b.Close() })
	}
	closing.Wait()
	l.network.Close()
	if l.home != nil {
		errs = append(errs, l.home.Close())
	}
	l.mu.Lock()
	l.left = l.inits > 0 // which hosts another launcher's box
	if !l.left {
		errs = append(errs, l.engine.Close())
	}
	l.mu.Unlock()
	return errors.Join(append(errs, l.system.close())...)
}
