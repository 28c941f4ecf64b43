package warmbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/gpu"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/settings"
)

// systemState is a launcher's memory limit, what AllowSettings and AllowGPU have added, and the boxes
// that must follow them.
type systemState struct {
	mu       sync.Mutex // held while running boxes are changed; taken before any lock of a box
	memory   int64
	extras   []plan.Extra      // only appended to
	settings *hostdirs.Scratch // holds the copies, once they are allowed
	hasGPU   bool
	kernOnly bool          // that GPU does not work under the built-in engine
	boxes    map[*Box]bool // whether each takes the extras
}

// forCommand returns the memory limit and the extras of a box that starts now.
func (s *systemState) forCommand(c *Command) (int64, []plan.Extra) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !c.takesExtras() {
		return s.memory, nil
	}
	return s.memory, slices.Clip(s.extras)
}

func (s *systemState) needsKern() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kernOnly
}

func (c *Command) takesExtras() bool { return !c.Setup && !c.Bare }

// track gives a new box what changed while it started, and then all that follows.
func (s *systemState) track(ctx context.Context, b *Box, c *Command) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := b.setMemory(s.memory)
	if c.takesExtras() {
		for _, extra := range s.extras[b.firstExtras:] {
			err = errors.Join(err, b.addExtra(ctx, extra))
		}
	}
	if err == nil {
		s.boxes[b] = c.takesExtras()
	}
	return err
}

func (s *systemState) forget(b *Box) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.boxes, b)
}

// change calls do for every box at once, and returns the errors. It is called with mu held.
func (s *systemState) change(do func(*Box) error) []error {
	boxes := slices.Collect(maps.Keys(s.boxes))
	errs := make([]error, len(boxes))
	var changing sync.WaitGroup
	for i, b := range boxes {
		changing.Go(func() { errs[i] = do(b) })
	}
	changing.Wait()
	return errs
}

// add gives extra to the running boxes and the later ones, and reports whether it is in force. It is
// called with mu held.
func (s *systemState) add(ctx context.Context, extra plan.Extra) (bool, error) {
	errs := s.change(func(b *Box) error {
		if !s.boxes[b] {
			return errEnded // as little to do
		}
		return b.addMounts(ctx, extra.Mounts, extra.Links)
	})
	failed := slices.IndexFunc(errs, func(err error) bool { return err != nil && !errors.Is(err, errEnded) })
	if failed >= 0 && !slices.Contains(errs, nil) {
		return false, errs[failed]
	}
	s.extras = append(s.extras, extra) // a mount cannot be taken back from the boxes that have it
	if failed >= 0 {
		return true, fmt.Errorf("it is allowed, but one running box has it only after a restart: %w", errs[failed])
	}
	return true, nil
}

func (b *Box) addExtra(ctx context.Context, extra plan.Extra) error {
	if err := b.addMounts(ctx, extra.Mounts, extra.Links); !errors.Is(err, errEnded) {
		return err
	}
	return nil
}

// close is called once every box has ended.
func (s *systemState) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	copies := s.settings
	s.settings = nil
	if copies == nil {
		return nil
	}
	return copies.Remove()
}

// AllowSettings shows read-only copies of the user's IPython start-up files and configuration,
// matplotlib settings, and git name and e-mail address, as they are now. The boxes that are running
// get the files, and not the variables of GrantedEnv. A set-up box gets neither.
func (l *Launcher) AllowSettings(ctx context.Context) error {
	now := l.paths.current()
	s := &l.system
	s.mu.Lock()
	defer s.mu.Unlock()
	if l.closed.Err() != nil {
		return errLauncherClosed
	}
	if s.settings != nil {
		return nil
	}
	copies, err := hostdirs.NewScratch("settings")
	if err != nil {
		return fmt.Errorf("cannot make a temporary folder: %w", err)
	}
	extra, err := settings.Copy(ctx, settings.Request{Into: hostfs.RealPath(copies.Path), Workspace: now.workspace, Writable: now.writable})
	added := false
	if err == nil {
		added, err = s.add(ctx, extra)
	}
	if !added {
		return errors.Join(err, copies.Remove())
	}
	s.settings = copies
	return err
}

// GPUs names the kinds of GPU that this machine has: "NVIDIA", "AMD" or "WSL2".
func GPUs() []string { return gpu.Host("").Kinds() }

// AllowGPU shows the devices and the driver's libraries of every GPU, and refuses where there is none.
// The boxes that are running get the files, and not the variables of GrantedEnv. A set-up box gets neither.
func (l *Launcher) AllowGPU(ctx context.Context) error { return l.allowGPU(ctx, "") }

func (l *Launcher) allowGPU(ctx context.Context, host gpu.Host) error {
	s := &l.system
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hasGPU {
		return nil
	}
	needs, err := host.Needs(l.policy.Image != "")
	if err != nil {
		return err
	}
	needsKern := hostfs.OwnsProc() && slices.Contains(host.Kinds(), gpu.NVIDIA)
	isBuiltin := func(b *Box) bool { return b.engine == EngineBuiltin }
	if needsKern && (l.Engine() == EngineBuiltin || slices.ContainsFunc(slices.Collect(maps.Keys(s.boxes)), isBuiltin)) {
		return access.Refusef("CUDA names its threads through /proc, which the builtin engine keeps read-only for root: " +
			"use --engine kern, or run as an ordinary user")
	}
	s.hasGPU, err = s.add(ctx, needs)
	s.kernOnly = s.hasGPU && needsKern
	return err
}

// GrantedEnv returns the NAME=value variables that AllowSettings and AllowGPU have added to later boxes,
// for a caller to set in the programs that were running.
func (l *Launcher) GrantedEnv() []string {
	_, extras := l.system.forCommand(&Command{})
	return envOf(extras)
}

func envOf(extras []plan.Extra) (env []string) {
	for _, extra := range extras {
		env = append(env, extra.Env...)
	}
	return env
}
