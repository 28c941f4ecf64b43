package cellrunner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/directive"
	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/language"
)

const maxCheckpoints = 8

// Checkpoint saves the interpreter's memory under a name, replacing any checkpoint of that name.
// A kernel holds up to eight, until it is restarted or its box is torn down. Node and ephemeral
// kernels return ErrInvalid.
func (k *Kernel) Checkpoint(ctx context.Context, name string) error {
	t, err := k.hold(ctx, inOrder)
	if err != nil {
		return err
	}
	defer k.scheduler.release(t)
	c := k.newCall(t, Cell{})
	defer c.finish()
	_, err = k.checkpoint(ctx, c, name)
	return k.announceLoss(err)
}

// Rollback returns the interpreter's memory to a checkpoint, which stays for further use. Files are left
// as they are, and child processes are ended. It returns the names of the threads that ran at the
// checkpoint, since they do not come back. An open file that has changed since is closed, and
// [Kernel.CheckpointWarnings] names it. After any error but ErrInvalid, the variables may be gone.
func (k *Kernel) Rollback(ctx context.Context, name string) (lostThreads []string, err error) {
	t, err := k.hold(ctx, inOrder)
	if err != nil {
		return nil, err
	}
	defer k.scheduler.release(t)
	c := k.newCall(t, Cell{OnEvent: k.late, StreamOnly: true})
	defer c.finish()
	found, err := k.rollback(c, name)
	return found.Threads, k.announceLoss(err)
}

// DeleteCheckpoint ends a checkpoint, and frees what only it held. An unknown name is ErrInvalid.
func (k *Kernel) DeleteCheckpoint(ctx context.Context, name string) error {
	t, err := k.hold(ctx, inOrder)
	if err != nil {
		return err
	}
	defer k.scheduler.release(t)
	return k.deleteCheckpoint(name)
}

// CheckpointWarnings returns sentences for the user on the latest checkpoint or rollback by name: the
// threads and libraries that do not come back, and the files that must be opened again.
func (k *Kernel) CheckpointWarnings() []string {
	k.checkpoints.mu.Lock()
	defer k.checkpoints.mu.Unlock()
	return slices.Clone(k.checkpoints.warnings)
}

// announceLoss passes on the error of a request that is no cell.
func (k *Kernel) announceLoss(err error) error {
	if _, stateLost := errors.AsType[*stateLostError](err); stateLost {
		k.announceReset()
	}
	return err
}

// rollsBack reports whether Config.Rollback holds for this kernel. A sandbox may have others beside Python's.
func (k *Kernel) rollsBack() bool { return k.sb.cfg.Rollback && k.language.HasCheckpoints() }

func canCheckpoint(l *language.Language, ephemeral bool) error {
	switch {
	case !l.HasCheckpoints():
		return invalidf("checkpoints need a Python kernel, because a %s kernel cannot be copied; keep what matters in workspace files", l.Name)
	case ephemeral:
		return invalidf("checkpoints need a warm kernel, and an ephemeral one has no state to keep; leave out --ephemeral")
	}
	return nil
}

// checkpoint returns warnings of what the copy lacks.
func (k *Kernel) checkpoint(ctx context.Context, c *call, name string) ([]string, error) {
	if err := errors.Join(canCheckpoint(k.language, k.ephemeral), invalid(directive.CheckName(name))); err != nil {
		return nil, err
	}
	if _, stopped := k.awaitsRestart(); stopped {
		return nil, invalidf("there is no state to save, since the kernel lost its variables; run `%%kern restart` first")
	}
	if names := k.checkpoints.names(); len(names) == maxCheckpoints && !slices.Contains(names, name) {
		return nil, invalidf("a kernel holds at most %d checkpoints; replace one by using its name again, or delete one with `%%kern forget NAME`: %s",
			maxCheckpoints, strings.Join(names, ", "))
	}
	warm, err := k.interpreter(ctx, c)
	if err != nil {
		return nil, err
	}
	copied, err := warm.Freeze(c.abort)
	if err != nil && !warm.Alive() {
		return nil, &stateLostError{k.lose(warm)}
	} else if err != nil {
		return nil, invalidf("no checkpoint was saved: %w", err)
	}
	if replaced, at := k.checkpoints.take(name); at >= 0 {
		replaced.copy.Discard()
	}
	k.checkpoints.insert(maxCheckpoints, checkpoint{name: name, copy: copied})
	warnings := describeLacks(copied.Lacks())
	k.checkpoints.setWarnings(warnings)
	return warnings, nil
}

func (k *Kernel) deleteCheckpoint(name string) error {
	saved, _, err := k.takeCheckpoint(name)
	if err == nil {
		saved.copy.Discard()
	}
	return err
}

// takeCheckpoint removes a checkpoint from the list, and returns where it was.
func (k *Kernel) takeCheckpoint(name string) (checkpoint, int, error) {
	if err := canCheckpoint(k.language, k.ephemeral); err != nil {
		return checkpoint{}, 0, err
	}
	saved, at := k.checkpoints.take(name)
	if at < 0 {
		known := "There are none: a restart or a teardown ends them. Save one with `%kern checkpoint NAME`"
		if names := k.checkpoints.names(); len(names) > 0 {
			known = "Use one of these: " + strings.Join(names, ", ")
		}
		return saved, at, invalidf("there is no checkpoint %.80q. %s", name, known)
	}
	return saved, at, nil
}

// rollback returns what did not come back. Output from then on belongs to c.
func (k *Kernel) rollback(c *call, name string) (damage, error) {
	saved, at, err := k.takeCheckpoint(name)
	if err != nil {
		return damage{}, err
	}
	if !saved.copy.Alive() {
		saved.copy.Discard()
		return damage{}, invalidf("checkpoint %q was killed, so the kernel stays as it is; save it again", name)
	}
	warm := k.lifecycle.current().interp // only a ready kernel has checkpoints
	found, err := k.resume(warm, saved.copy, c)
	if err != nil {
		return damage{}, &stateLostError{k.loseFor(warm, loss{fault: FaultKilled, what: fmt.Sprintf("The rollback failed: %v.", err)})}
	}
	found = saved.damage.with(found)
	k.checkpoints.setWarnings(found.warnings())
	// The copy is now the interpreter, so the checkpoint lives on as a copy of that.
	again, err := k.lifecycle.current().interp.Freeze(c.abort)
	if err == nil {
		k.checkpoints.insert(at, checkpoint{name, again, found})
	} else {
		c.note(fmt.Sprintf("checkpoint %s cannot be used again: %v", name, err))
	}
	return found, nil
}

// checkpoint is a named copy of the interpreter.
type checkpoint struct {
	name   string
	copy   interp.Copy
	damage damage // of the earlier rollbacks to it, which the copy has been through
}

// checkpoints is a kernel's list, oldest first. Only the request that holds the kernel changes it.
type checkpoints struct {
	mu       sync.Mutex
	list     []checkpoint
	warnings []string
}

func (all *checkpoints) setWarnings(warnings []string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.warnings = warnings
}

func (all *checkpoints) names() []string {
	all.mu.Lock()
	defer all.mu.Unlock()
	names := make([]string, len(all.list))
	for i, saved := range all.list {
		names[i] = saved.name
	}
	return names
}

// take removes a checkpoint from the list, and returns where it was, or -1.
func (all *checkpoints) take(name string) (found checkpoint, at int) {
	all.mu.Lock()
	defer all.mu.Unlock()
	at = slices.IndexFunc(all.list, func(saved checkpoint) bool { return saved.name == name })
	if at >= 0 {
		found = all.list[at]
		all.list = slices.Delete(all.list, at, at+1)
	}
	return found, at
}

// insert adds a checkpoint at a place, or at the end if the list is shorter.
func (all *checkpoints) insert(at int, saved checkpoint) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.list = slices.Insert(all.list, min(at, len(all.list)), saved)
}

func (all *checkpoints) discardAll() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, saved := range all.list {
		saved.copy.Discard()
	}
	all.list = nil
}
