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
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Command is what a box runs.
type Command struct {
	Argv         []string       // Argv[0] is looked up on the box's PATH
	Env          []string       // added to the box's defaults; Policy.Env wins over it
	Path         []string       // folders of the box to put before the rest of PATH
	Interpreters []*Interpreter // mounted read-only and first on PATH; ignored with an image
	Mounts       []Mount        // the caller's own, which CheckSource does not see
	Setup        bool           // the set-up window: the network or the egress list, and DepsDir writable
	NullStdin    bool           // descriptor 0 is /dev/null, and the control socket is on 3 only
	NoControl    bool           // no control socket; descriptor 0 is /dev/null
}

// engine turns a plan into the process that becomes, or starts, a box's reaper.
type engine interface {
	name() Engine
	// prepare also fills in the engine's part of spec.
	prepare(p *plan, spec *reaper.Spec) (launch, error)
	close() error
}

// Launcher starts boxes under one policy. It is safe for concurrent use.
type Launcher struct {
	policy    Policy
	engine    engine
	guarded   []string // host paths to keep read-only wherever a box could write them
	warnings  []string
	skeletons skeletons
	fonts     fontList

	mu       sync.Mutex
	boxes    map[*Box]struct{}
	closed   context.Context
	shut     context.CancelFunc
	starting sync.WaitGroup
}

var errLauncherClosed = errors.New("the launcher is closed")

// NewLauncher checks p and picks the engine. kern may sit beside one of interpreters, which also
// stay read-only in boxes that do not run them. It starts no box.
func NewLauncher(p Policy, interpreters ...*Interpreter) (*Launcher, error) {
	if err := p.settle(); err != nil {
		return nil, err
	}
	interpreters = present(interpreters)
	l := &Launcher{policy: p, boxes: map[*Box]struct{}{}}
	l.guarded, l.warnings = findGuarded(&p, interpreters)
	if err := l.pickEngine(interpreters); err != nil {
		return nil, err
	}
	l.policy.Memory = cmp.Or(l.policy.Memory, p.DefaultMemory)
	l.closed, l.shut = context.WithCancel(context.Background())
	return l, nil
}

func present(interpreters []*Interpreter) []*Interpreter {
	return slices.DeleteFunc(slices.Clone(interpreters), func(i *Interpreter) bool { return i == nil })
}

func (l *Launcher) pickEngine(interpreters []*Interpreter) error {
	p, setting := &l.policy, l.policy.needsKern()
	if p.Engine == EngineBuiltin {
		if setting != "" {
			return refusef("the builtin engine has no %s: %s, and use --engine kern", setting, getKern)
		}
		l.engine = newBuiltin()
		return nil
	}
	path, err := findKern(p.writable(), interpreters)
	switch {
	case err != nil:
		return err
	case path != "":
		points, err := reaper.MountPoints()
		if err != nil {
			return fmt.Errorf("cannot read the host's mounts: %w", err)
		}
		unfit := slices.ContainsFunc(p.writable(), func(dir string) bool { return mountInside(dir, points) != "" }) ||
			slices.ContainsFunc(slices.Concat(p.writable(), l.guarded), kernMisreads) ||
			slices.ContainsFunc(p.Mounts, func(m Mount) bool { return kernMisreads(m.Source) || kernMisreads(m.Target) })
		if !unfit || p.Engine == EngineKern || setting != "" || p.RequireLimits {
			l.engine, err = newKern(path, p, points)
			return err
		}
	case setting != "":
		return refusef("%s needs kern, which was not found: %s", setting, getKern)
	case p.Engine == EngineKern:
		return fmt.Errorf("kern was not found: %s, or use --engine builtin", getKern)
	}
	l.engine = newBuiltin()
	return nil
}

// Engine returns EngineKern or EngineBuiltin.
func (l *Launcher) Engine() Engine { return l.engine.name() }

// Memory returns each box's limit in bytes: the policy's, a profile's, or the default.
func (l *Launcher) Memory() int64 { return l.policy.Memory }

// Warnings names the repositories and environments that a box can change, though they would as a
// rule be read-only. Each is a message for the user.
func (l *Launcher) Warnings() []string { return slices.Clone(l.warnings) }

// Start makes a box and returns once its command has been executed. ctx bounds only the start.
// The caller must close the box and its three descriptors.
func (l *Launcher) Start(ctx context.Context, c Command) (*Box, error) {
	if len(c.Argv) == 0 || c.Argv[0] == "" || strings.ContainsRune(strings.Join(c.Argv, ""), 0) {
		return nil, refusef("a command needs a program, and no NUL byte in its arguments")
	}
	if err := cmp.Or(checkEnv(c.Env), ctx.Err()); err != nil {
		return nil, err
	}
	if c.Interpreters = present(c.Interpreters); l.policy.Image != "" {
		c.Interpreters = nil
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

	b, err := l.start(ctx, &c)
	for tries := 1; errors.Is(err, errReaperInterrupted) && tries < maxStartTries; tries++ {
		b, err = l.start(ctx, &c)
	}
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.boxes[b] = struct{}{}
	b.forget = func() {
		l.fonts.collect(b.procs.handles[reaper.StartedHome])
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.boxes, b)
	}
	return b, nil
}

func (l *Launcher) start(ctx context.Context, c *Command) (*Box, error) {
	layout, err := l.plan(c)
	if err != nil {
		return nil, err
	}
	spec := &reaper.Spec{
		Argv: c.Argv, Env: l.environment(c), Path: strings.Join(c.Path, ":"), Dir: WorkspacePath,
		ControlStdin: !c.NullStdin && !c.NoControl, Seeds: l.fonts.seeds(&l.policy), MaxTasks: taskCeiling(l.policy.Pids),
	}
	how, err := l.engine.prepare(layout, spec)
	if err != nil {
		return nil, err
	}
	return startBox(ctx, how, spec, !c.NoControl, &l.policy)
}

// environment lists the box's variables. Of two with one name, the later wins.
func (l *Launcher) environment(c *Command) []string {
	env := []string{"HOME=" + reaper.HomeDir, "HOSTNAME=" + reaper.Hostname, "PWD=" + WorkspacePath, "LANG=C.UTF-8", "TERM=xterm"}
	if l.policy.Image == "" {
		var path []string
		for _, interpreter := range c.Interpreters {
			env = append(env, interpreter.env...)
			if dir := filepath.Dir(interpreter.Path); !slices.Contains(path, dir) && !strings.Contains(dir, ":") {
				path = append(path, dir)
			}
		}
		path = append(path, "/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin")
		env = append(env, "PATH="+strings.Join(path, ":"))
	}
	return slices.Concat(env, threadPools(runtime.NumCPU(), &l.policy), c.Env, l.policy.Env)
}

// threadPools shrinks the pools that libraries size by the core count, where a few of them would
// reach the pids cap by themselves or exceed the cpus cap.
func threadPools(cores int, p *Policy) []string {
	const poolsAtOnce = 8
	threads := max(1, p.Pids/poolsAtOnce)
	if p.CPUs > 0 && p.CPUs < float64(threads) {
		threads = int(math.Ceil(p.CPUs))
	}
	if threads >= cores {
		return nil
	}
	var env []string
	for _, name := range []string{
		"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS",
		"NUMBA_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS", "LOKY_MAX_CPU_COUNT", "PYTHON_CPU_COUNT",
	} {
		env = append(env, name+"="+strconv.Itoa(threads))
	}
	return env
}

// Close ends every box that is left, and waits for them. Start fails from then on.
func (l *Launcher) Close() error {
	l.mu.Lock()
	l.shut()
	l.mu.Unlock()
	l.starting.Wait()
	l.mu.Lock()
	var left []*Box
	for b := range l.boxes {
		b.Kill()
		left = append(left, b)
	}
	l.mu.Unlock()
	var err error
	for _, b := range left {
		err = errors.Join(err, b.Close())
	}
	l.skeletons.release()
	return errors.Join(err, l.engine.close())
}

func startedByRoot() bool { return os.Geteuid() == 0 }
