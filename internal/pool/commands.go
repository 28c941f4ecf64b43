package pool

import (
	"context"
	"sync"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/audit"
)

// Command is one that a sandbox has started.
type Command struct {
	*cellrunner.Job
	recorded chan struct{}
}

// Wait returns the result once the command has ended, and the audit log has it.
func (c Command) Wait() *cellrunner.Result {
	<-c.recorded
	return c.Job.Wait()
}

// StartCommand starts a command in the kernel's box, and starts the sandbox if it is stopped. The sandbox
// does not idle until the command has ended. Drain waits for one that is not in the background.
func (s *Sandbox) StartCommand(ctx context.Context, command cellrunner.Command) (Command, error) {
	drained, err := s.pool.Begin()
	if err != nil {
		return Command{}, err
	}
	leave, err := s.Enter()
	if err != nil {
		drained()
		return Command{}, err
	}
	ended := drained
	drained = sync.OnceFunc(func() {
		leave()
		ended()
	})
	job, at, release, err := s.startJob(ctx, command)
	if err != nil {
		drained()
		return Command{}, err
	}
	at = at.hideValues(command.Env)
	entry := audit.Entry{Event: audit.Command, Code: job.Text()}
	if command.Background {
		entry.ID, entry.Action = job.ID(), "started"
		s.pool.audit(at, entry)
		drained()
	}
	started := Command{job, make(chan struct{})}
	go func() {
		defer close(started.recorded)
		defer drained()
		defer release()
		result := job.Wait()
		entry.Action, entry.Outcome, entry.DurationMS = "ended", Outcome(result), result.DurationMS
		s.pool.audit(at, entry)
		s.pool.auditChanges(at, result)
	}()
	return started, nil
}

// startJob holds the sandbox, and keeps the pool from closing, until release is called.
func (s *Sandbox) startJob(ctx context.Context, command cellrunner.Command) (job *cellrunner.Job, at place, release func(), err error) {
	r, err := s.use(true)
	if err != nil {
		return nil, at, nil, err
	}
	if err := s.pool.commands.acquire(); err != nil {
		s.release()
		return nil, at, nil, err
	}
	release = func() {
		s.release()
		s.pool.commands.release()
	}
	job, err = r.kernel.jupyter.Runner().StartCommand(ctx, command)
	if err != nil {
		release()
	}
	return job, r.place, release, err
}

// Jobs lists the background commands, as [cellrunner.Kernel.Jobs] does. A stopped sandbox has none.
func (s *Sandbox) Jobs() []*cellrunner.Job {
	if k := s.Running(); k != nil {
		return k.jupyter.Runner().Jobs()
	}
	return nil
}

// Job returns the one of Jobs that has an id.
func (s *Sandbox) Job(id string) (*cellrunner.Job, error) {
	if k := s.Running(); k != nil {
		if job := k.jupyter.Runner().Job(id); job != nil {
			return job, nil
		}
	}
	return nil, refuse(NoCommand, "The sandbox %q has no background command %.40q. It forgets them when it stops, "+
		"and keeps only the latest of those that have ended.", s.Name, id)
}
