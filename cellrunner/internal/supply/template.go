package supply

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// A template is an interpreter that has run no cell, and from which boxes are forked. It only saves time:
// where it fails, the box starts cold, and so reports what is wrong.

const (
	// copiesAtOnce bounds the boxes that are being forked from one interpreter.
	copiesAtOnce = 8
	// A template that does not start, or fails maxFailures times in a row, is not tried again for restTime.
	maxFailures = 3
	restTime    = 30 * time.Second

	maxSources     = 192
	maxDepsEntries = 4096
)

// templates is a supply's template, and what it has found out about the modules to preload.
type templates struct {
	asked atomic.Int64 // how many boxes have needed one
	// borrowed is the oldest of the origin's templates that a spare may have come from.
	borrowed atomic.Pointer[template]
	problem  atomic.Pointer[error] // why the latest of them started cold, if a template failed it

	mu      sync.Mutex // taken before the supply's
	current *template
	told    []string
}

type template struct {
	boot     *Boot
	likeness string // of the command that it runs
	deps     string
	began    time.Time
	turns    chan struct{}
	failures atomic.Int32

	// These are valid once boot is done.
	sources []string
	stamp   string
	notes   []string // on the modules that each box must import itself
}

// usesTemplate reports whether boxes of l can come from one.
func (s *Supply) usesTemplate(l *language.Language) bool { return l.CanFork() && s.launcher.CanNest() }

// fromTemplate returns nil if the box is to start cold.
func (s *Supply) fromTemplate(ctx context.Context, l *language.Language, command warmbox.Command) interp.Interpreter {
	if !s.usesTemplate(l) {
		return nil
	}
	likeness := s.launcher.Likeness(command)
	var t *template
	if origin := s.opts.Origin; origin != nil {
		t = origin.template(ctx, l, "")
		s.templates.borrowed.CompareAndSwap(nil, t)
	}
	if t == nil || t.likeness != likeness || t.deps != s.depsKey() {
		// One box alone is no faster for it.
		if s.templates.asked.Add(1) == 1 && s.opts.Spares == 0 {
			return nil
		}
		t = s.template(ctx, l, likeness)
	}
	if t == nil || t.failures.Load() >= maxFailures || await(ctx, t.boot.Done()) != nil {
		return nil
	}
	var started interp.Interpreter
	source, err := t.boot.Wait()
	if err == nil {
		started, _, err = s.copyOf(ctx, source, l, command, t.turns, func(ctx context.Context, box *warmbox.Box) error {
			_, err := box.CopyPrivateFolders(ctx) // an import may have left a file that it needs
			return err
		})
	}
	if err == nil {
		t.failures.Store(0)
		s.templates.problem.Store(nil)
	} else if ctx.Err() == nil {
		t.failures.Add(1)
		s.templates.problem.Store(&err)
	}
	return started
}

func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// template returns the supply's own, and begins a new one if that is out of date or, unless likeness is
// empty, runs another command. It returns nil if there can be none.
func (s *Supply) template(ctx context.Context, l *language.Language, likeness string) *template {
	if !s.usesTemplate(l) || s.life.Err() != nil || s.AwaitSetup(ctx, nil) != nil {
		return nil
	}
	s.templates.mu.Lock()
	defer s.templates.mu.Unlock()
	if t := s.templates.current; t != nil && (likeness == "" || likeness == t.likeness) && !s.isStale(t) {
		return t
	}
	s.dropTemplate()
	command, err := s.cellCommand(l)
	if err != nil {
		return nil
	}
	t := &template{likeness: s.launcher.Likeness(command), deps: s.depsKey(), began: time.Now(), turns: NewTurns()}
	command.Template, command.Spawns = true, false
	t.boot = s.begin(func(ctx context.Context) (interp.Interpreter, error) { return s.startTemplate(ctx, t, l, command) })
	s.templates.current = t
	return t
}

// startTemplate starts again without each module that turns out to be unfit.
func (s *Supply) startTemplate(ctx context.Context, t *template, l *language.Language, command warmbox.Command) (interp.Interpreter, error) {
	opts := s.cellOptions(l)
	opts.Shim.Template = true
	for {
		box, err := startBox(ctx, s.launcher, command)
		if err != nil {
			return nil, err
		}
		canHost := box.CanHost()
		started, err := interp.Start(ctx, box, opts)
		if err != nil {
			return nil, err
		}
		facts := started.Hello().Template
		if facts == nil || !canHost || facts.Unfit != "" && !slices.Contains(opts.Shim.Preload, facts.Unfit) {
			started.Close(0)
			return nil, whyNoTemplate(facts)
		} else if facts.Unfit == "" {
			t.sources = facts.Sources[:min(len(facts.Sources), maxSources)]
			t.stamp = started.Stamp(t.sources)
			return started, nil
		}
		started.Close(0)
		opts.Shim.Preload = slices.DeleteFunc(slices.Clone(opts.Shim.Preload), func(name string) bool { return name == facts.Unfit })
		t.notes = append(t.notes, fmt.Sprintf("The preloaded module %s is imported in each box, and not once for all, because %.200s.", facts.Unfit, facts.Why))
	}
}

func whyNoTemplate(facts *interp.TemplateFacts) error {
	if facts != nil && facts.Unfit != "" {
		return fmt.Errorf("the interpreter cannot be one, because %.200s", facts.Why)
	}
	return interp.ErrCannotFork
}

// isStale reports whether a new interpreter would differ from t, or t is due to be tried again.
func (s *Supply) isStale(t *template) bool {
	if t.deps != s.depsKey() {
		return true
	}
	select {
	case <-t.boot.Done():
	default:
		return false
	}
	source, err := t.boot.Wait()
	if err != nil || t.failures.Load() >= maxFailures && source.Alive() {
		return time.Since(t.began) > restTime
	}
	return !source.Alive() || source.Stamp(t.sources) != t.stamp
}

// dropTemplate is called with the lock of s.templates held. The boxes that came from it go on.
func (s *Supply) dropTemplate() {
	if t := s.templates.current; t != nil {
		s.templates.current = nil
		s.begin(func(context.Context) (interp.Interpreter, error) { return nil, errors.Join(ErrClosed, t.boot.Close()) })
	}
}

// dropIfStale also replaces the spares that came from the template.
func (s *Supply) dropIfStale() {
	s.templates.mu.Lock()
	isStale := s.templates.current != nil && s.isStale(s.templates.current)
	if isStale {
		s.dropTemplate()
	}
	s.templates.mu.Unlock()
	if t := s.templates.borrowed.Load(); t != nil && s.opts.Origin.isStale(t) {
		isStale = s.templates.borrowed.CompareAndSwap(t, nil) || isStale
	}
	if isStale {
		s.RenewSpares()
	}
}

// HasOldModules reports whether a box came from a template of the origin's whose preloaded modules have changed since.
func (s *Supply) HasOldModules() bool {
	t := s.templates.borrowed.Load()
	return t != nil && len(s.opts.Preload) > 0 && s.opts.Origin.isStale(t)
}

// StartTemplate returns when the template for boxes of l has started, or failed to.
func (s *Supply) StartTemplate(ctx context.Context, l *language.Language) {
	s.templates.asked.Add(1)
	if t := s.template(ctx, l, ""); t != nil {
		_ = await(ctx, t.boot.Done())
	}
}

// TemplateNotes returns, each once, the messages for the user about modules that the template lacks.
func (s *Supply) TemplateNotes() (notes []string) {
	if len(s.opts.Preload) == 0 {
		return nil
	}
	s.templates.mu.Lock()
	defer s.templates.mu.Unlock()
	if t := s.templates.current; t != nil && t.boot.IsReady() {
		notes = slices.DeleteFunc(slices.Clone(t.notes), func(note string) bool { return slices.Contains(s.templates.told, note) })
	}
	s.templates.told = append(s.templates.told, notes...)
	return notes
}

// depsKey changes when a Python package comes to .deps or leaves it. It is the same in two workspaces
// that have no packages but the same links.
func (s *Supply) depsKey() string {
	dir := filepath.Join(s.launcher.Workspace(), warmbox.DepsDir)
	if s.opts.Policy.Layer != nil {
		dir = filepath.Join(s.opts.Policy.Layer.Files(), warmbox.DepsDir)
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return ""
	}
	own := fmt.Sprint(dir, info.Sys().(*syscall.Stat_t).Ino)
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return fmt.Sprint(own, info.ModTime())
	}
	defer folder.Close()
	entries, _ := folder.ReadDir(maxDepsEntries) // an error leaves none
	if len(entries) == maxDepsEntries {
		return fmt.Sprint(own, info.ModTime())
	}
	var marks []string
	hasOwn := false
	for _, entry := range entries {
		if name := entry.Name(); name[0] != '.' && name != "__pycache__" && name != "bin" && name != "node_modules" {
			marks = append(marks, name+"\x00"+markOf(dir, entry))
			hasOwn = hasOwn || entry.Type() != os.ModeSymlink
		}
	}
	if hasOwn {
		marks = append(marks, own)
	}
	slices.Sort(marks)
	return strings.Join(marks, "\x00")
}

// markOf changes when an entry of .deps is replaced. The time of a package's folder, or of .deps, will
// not do, as the first import adds a __pycache__ to it.
func markOf(dir string, entry os.DirEntry) string {
	if entry.Type() == os.ModeSymlink {
		target, _ := os.Readlink(filepath.Join(dir, entry.Name())) // it has just gone
		return target
	} else if entry.IsDir() && !strings.HasSuffix(entry.Name(), "-info") {
		return ""
	}
	info, err := entry.Info()
	if err != nil {
		return ""
	}
	return info.ModTime().String()
}
