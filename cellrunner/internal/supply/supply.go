package supply

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/spares"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// ErrClosed is the error of a boot or a set-up that was cut short.
var ErrClosed = errors.New("the sandbox or kernel is closed")

// Options describe the boxes of one sandbox.
type Options struct {
	Policy    warmbox.Policy
	Workspace *warmbox.Workspace
	// Shared says that other sandboxes may use the same workspace.
	Shared bool

	// Language must have an interpreter, and is that of the spares.
	Language *language.Language
	Spares   int
	// Program returns the interpreter that the user chose for a warm language, or "".
	Program func(*language.Language) string
	// Find looks for that interpreter on the host, and runs nothing that is in writable.
	Find func(ctx context.Context, l *language.Language, writable []string) (*warmbox.Interpreter, error)

	Shell     string
	MaxOutput int64
	Setup     string
	// Commands lets the boxes of kernels start more programs.
	Commands bool
	// Preload names modules of Language, or of the default one if that has none.
	Preload []string
	// Forks says that a kernel may be asked to fork.
	Forks bool
	// Origin, if set, has a template for the boxes that would start as its own do.
	Origin *Supply
	// Parent, if set, has found the interpreters.
	Parent *Supply

	// Connects reports whether cells may connect to HOST:PORT, or, given "", to anything.
	Connects func(target string) bool
	// RefuseInstall records that a cell was not allowed to install, and returns how to allow it.
	RefuseInstall func() string
}

// Supply starts the boxes of one sandbox. It is safe for concurrent use.
type Supply struct {
	opts         Options
	interpreters map[*language.Language]func() (*warmbox.Interpreter, error)
	launcher     *warmbox.Launcher
	setup        *setup // nil without Options.Setup
	spares       *spares.Pool[*Boot]
	installs     installs
	templates    templates
	compileShim  sync.Once
	limits       atomic.Pointer[warmbox.Limits] // those of the latest box

	life context.Context // ends every box
	end  context.CancelFunc
	work sync.WaitGroup // every goroutine that may own a box

	mu    sync.Mutex // also keeps new work from starting once Close waits
	begun bool
	env   []string
}

// Open finds the interpreter and the engine. ctx bounds only Open itself.
func Open(ctx context.Context, opts Options) (*Supply, error) {
	s := &Supply{opts: opts, interpreters: map[*language.Language]func() (*warmbox.Interpreter, error){}}
	s.installs.running = make(chan struct{}, 1)
	s.life, s.end = context.WithCancel(context.WithoutCancel(ctx))
	for _, l := range language.All() {
		if opts.Parent != nil {
			s.interpreters[l] = opts.Parent.interpreters[l]
		} else if l.Warm() {
			s.interpreters[l] = sync.OnceValues(func() (*warmbox.Interpreter, error) { return opts.Find(s.life, l, s.writable()) })
		}
	}
	keepAlive := context.AfterFunc(ctx, s.end)
	launcher, err := s.newLauncher(opts.Policy)
	if !keepAlive() {
		if err == nil {
			_ = launcher.Close() // it has started nothing
		}
		return nil, ctx.Err()
	} else if err != nil {
		s.end()
		return nil, err
	}
	s.launcher = launcher
	if opts.Setup != "" {
		s.setup = newSetup()
	}
	s.spares = spares.New(0, func() (*Boot, error) { return s.boot(opts.Language), nil })
	return s, nil
}

// Begin starts the set-up and the spares in the background. Grants that come before it cost no box anything.
func (s *Supply) Begin() {
	s.mu.Lock()
	s.begun = true
	s.mu.Unlock()
	if s.setup != nil {
		s.startSetup()
	}
	s.spares.Renew(s.opts.Spares)
}

// Launcher returns what starts the cells' boxes, so that grants can widen it.
func (s *Supply) Launcher() *warmbox.Launcher { return s.launcher }

// AddEnv gives a K=V variable to the boxes that are handed out from now on. It reports whether some
// may have been handed out already.
func (s *Supply) AddEnv(entry string) (begun bool) {
	s.mu.Lock()
	s.env = append(s.env, entry)
	s.mu.Unlock()
	return s.RenewSpares()
}

// RenewSpares replaces the spares, after a change that only a new interpreter takes whole. It reports
// whether some boxes may have been handed out already.
func (s *Supply) RenewSpares() (begun bool) {
	s.mu.Lock()
	begun = s.begun
	s.mu.Unlock()
	if begun {
		s.spares.Renew(s.opts.Spares)
	}
	return begun
}

func (s *Supply) addedEnv() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.env)
}

// newLauncher names the interpreters that kern may be installed beside.
func (s *Supply) newLauncher(policy warmbox.Policy) (*warmbox.Launcher, error) {
	if policy.Image != "" {
		return warmbox.NewLauncher(policy)
	}
	var found []*warmbox.Interpreter
	if s.opts.Language.Warm() {
		interpreter, err := s.interpreters[s.opts.Language]()
		if err != nil {
			return nil, err
		}
		found = append(found, interpreter)
	}
	for _, l := range language.All() {
		if !l.CarriesKern || l == s.opts.Language || policy.Engine == warmbox.EngineBuiltin {
			continue
		}
		if interpreter, err := s.interpreters[l](); err == nil {
			found = append(found, interpreter)
		}
	}
	return warmbox.NewLauncher(policy, found...)
}

// Take returns a box that no cell has used: a spare if there is one, or else a new one.
func (s *Supply) Take(l *language.Language) *Boot {
	if l == s.opts.Language && s.opts.Spares > 0 {
		s.dropIfStale()
		if spare, ok := s.spares.Take(); ok {
			return spare
		}
	}
	return s.boot(l)
}

// StartProgram starts a box for a command that has no shim. The set-up must be done.
func (s *Supply) StartProgram(argv []string, sink interp.Sink) *Boot {
	return s.begin(func(ctx context.Context) (interp.Interpreter, error) {
		command, err := s.programCommand(argv...)
		if err != nil {
			return nil, err
		}
		command.Env = append(command.Env, s.addedEnv()...)
		return s.startProgram(ctx, s.launcher, command, sink)
	})
}

// Description is what is known of a sandbox's boxes without asking one.
type Description struct {
	// Engine is that of the next box, and FirstChoice what makes those that are neither forked nor to be.
	Engine, FirstChoice warmbox.Engine
	// TemplateProblem is why the latest box started cold, if a template failed it.
	TemplateProblem error
	// Limits says how each is enforced only once a box has started.
	Limits warmbox.Limits
	// Interpreter is the program that runs cells. Version is empty for an image.
	Interpreter, Version string
	// Debugger says that the interpreter has debugpy. It is false for an image.
	Debugger bool
}

// Describe describes the boxes of one language.
func (s *Supply) Describe(l *language.Language) Description {
	d := Description{Engine: s.launcher.Engine(), FirstChoice: s.launcher.Engine()}
	if s.usesTemplate(l) && (s.opts.Forks || s.opts.Spares > 0 || s.opts.Origin != nil || s.templates.asked.Load() > 0) {
		d.Engine = warmbox.EngineBuiltin
	}
	if problem := s.templates.problem.Load(); problem != nil {
		d.TemplateProblem = *problem
	}
	d.Limits = warmbox.Limits{Pids: cmp.Or(s.opts.Policy.Pids, 256), CPUs: s.opts.Policy.CPUs}
	if limits := s.limits.Load(); limits != nil {
		d.Limits = *limits
	}
	d.Limits.Memory = s.launcher.Memory()
	d.Interpreter, d.Version = s.interpreterOf(l)
	if l.HasDebugger() {
		command, err := s.interpreterCommand(l)
		d.Debugger = err == nil && len(command.Interpreters) > 0 && command.Interpreters[0].HasDebugpy()
	}
	return d
}

// Locate says what boxes see of a path.
func (s *Supply) Locate(dir, path string) warmbox.Place { return s.launcher.Locate(dir, path) }

// Unseen lists the editable installs that boxes do not see.
func (s *Supply) Unseen() []string { return s.launcher.Unseen() }

// Warnings says which repositories and environments cells can change.
func (s *Supply) Warnings() []string { return s.launcher.Warnings() }

// Folders are those that all of a sandbox's boxes have.
type Folders struct {
	Start string // where cells start, as they see it
	Home  string // the host's folder that is their home, or "" if that is in memory
}

// Folders never changes.
func (s *Supply) Folders() Folders { return Folders{Start: s.launcher.Dir(), Home: s.launcher.Home()} }

// Strays is as [warmbox.Launcher.Strays].
func (s *Supply) Strays() []warmbox.Stray { return s.launcher.Strays() }

// Close ends every box, and returns once they are gone.
func (s *Supply) Close() error {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	s.spares.Close()
	err := s.installs.close() // first, since an install adds to s.work
	s.work.Wait()
	return errors.Join(err, s.launcher.Close())
}
