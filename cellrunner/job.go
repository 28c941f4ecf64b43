package cellrunner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// maxEndedJobs is how many background commands a kernel remembers once they have ended.
const maxEndedJobs = 32

var errTimedOut = errors.New("the command timed out")

// Job is a command that has been started. It ends when its first process does. The processes that it
// leaves behind go on until Kill, and their output still goes to its log. It is safe for concurrent use.
type Job struct {
	id, text string
	// afterLoss says that it is the first to learn that an earlier kernel has gone.
	afterLoss   bool
	sb          *Sandbox
	call        *call
	log         *jobLog
	listChanges func()

	child  *interp.Child // nil if it could not be run
	stop   context.CancelFunc
	done   chan struct{}
	result *Result // valid after done; it has no output
}

func (k *Kernel) newJob(command Command) *Job {
	limit := k.sb.cfg.MaxOutput
	if command.Background {
		limit = min(limit, backgroundOutput)
	}
	j := &Job{id: strings.ToLower(rand.Text()[:16]), sb: k.sb, log: newJobLog(limit), stop: func() {}, done: make(chan struct{})}
	j.text = cmp.Or(command.Command, quoteWords(command.Argv))
	j.call = newCall(Cell{
		Code: command.Command, Argv: command.Argv, Language: Language(language.WithShell().Name),
		OnEvent: j.log.add, StreamOnly: true, SkipFiles: command.SkipFiles || command.Background,
	}, newOutbox(0), math.MaxInt64/2) // the log has the limit
	j.call.late, j.call.screen = j.log.add, k.sb.newScreen(nil)
	j.listChanges = k.sb.trackFiles(j.call)
	return j
}

// quoteWords writes an argv as a shell would read it.
func quoteWords(argv []string) string {
	words := slices.Clone(argv)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\n\"'\\$`;&|<>()*?[]{}#~!") {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// notRun ends the job as a shell would.
func (j *Job) notRun(failure *warmbox.ExecError) {
	j.call.note(failure.Error())
	j.call.update(func(r *Result) {
		r.ExitCode = 126
		if failure.Errno == syscall.ENOENT {
			r.ExitCode = 127
		}
	})
	j.finish()
}

// follow ends the job when child ends. The caller is counted in sb.runs.
func (j *Job) follow(ctx context.Context, child *interp.Child, command Command) {
	if command.Background {
		ctx = context.WithoutCancel(ctx)
	}
	ctx, stop := context.WithCancelCause(ctx)
	j.child, j.stop = child, func() { stop(nil) }
	j.sb.runs.Go(func() {
		defer stop(nil)
		if command.Timeout > 0 {
			defer time.AfterFunc(command.Timeout, func() { stop(errTimedOut) }).Stop()
		}
		end, killed := child.Run(ctx, command.Stdin)
		c := j.call
		switch {
		case killed && errors.Is(context.Cause(ctx), errTimedOut):
			c.fault(&Fault{FaultTimeout, "The command passed its time limit of " + units.FormatDuration(command.Timeout) +
				", and was killed with the processes that it started. Variables and workspace files are kept. " +
				"Give it a longer timeout, or run it in the background."})
		case killed:
			c.fault(&Fault{FaultKilled, "The command was killed on request, with the processes that it started."})
		case end.WithHost:
			c.update(func(r *Result) { r.StateLost = true })
			c.fault(j.sb.killedWithHost(end.Ending))
		case isFault(end.Ending):
			c.report(j.sb.lossOf(end.Ending), "Workspace files are kept.")
		default:
			c.update(func(r *Result) { r.ExitCode = end.ExitCode })
			if end.Cause == interp.Killed {
				c.update(func(r *Result) { r.ExitCode = 128 + int(syscall.SIGKILL) })
			}
			if c.failed() {
				c.ran = &outcome{failure: c.failure()}
				j.sb.addHint(c)
			}
		}
		j.finish()
	})
}

// isFault reports whether the sandbox ended a command. A SIGKILL is most likely from the box's own `kill`.
func isFault(end interp.Ending) bool { return !end.ByItself() && end.Cause != interp.Killed }

// killedWithHost says why a command ended along with its kernel's interpreter.
func (sb *Sandbox) killedWithHost(end interp.Ending) *Fault {
	if end.Cause == interp.Stopped || end.Cause == interp.Closed {
		return &Fault{FaultKilled, "The command was killed, because its kernel was stopped, restarted or rolled back. Workspace files are kept."}
	}
	why := sb.lossOf(end)
	if why.fault == "" || why.fault == FaultTimeout || why.fault == FaultEscapeBlocked { // the cell's doing, and not the command's
		why.fault, why.advice = FaultKilled, ""
	}
	return &Fault{why.fault, why.message("That ended every process of the box, this command among them. Workspace files are kept.")}
}

func (j *Job) finish() {
	j.listChanges()
	j.result = j.call.finish()
	close(j.done)
}

// ID names the job for [Kernel.Job].
func (j *Job) ID() string { return j.id }

// Text returns the command line.
func (j *Job) Text() string { return j.text }

// Done is closed when the command has ended, and its output so far is in its log.
func (j *Job) Done() <-chan struct{} { return j.done }

// Result returns the output so far, and reports whether the command still runs. Once it has ended, the
// Result also says how. Truncated means that the start of a stream was dropped.
func (j *Job) Result() (result *Result, running bool) {
	r := Result{Results: []Bundle{}, Files: []warmbox.FileChange{}}
	running = !isClosed(j.done)
	if running {
		r.DurationMS = float64(time.Since(j.call.started).Microseconds()) / 1000
	} else {
		r = *j.result
	}
	r.StateLost = r.StateLost || j.afterLoss
	r.Stdout, r.Stderr, r.Truncated = j.log.text()
	return &r, running
}

// Wait returns the Result once the command has ended.
func (j *Job) Wait() *Result {
	<-j.done
	result, _ := j.Result()
	return result
}

// Follow gives onEvent the output that is kept, and then the rest as it comes, as EventStdout and
// EventStderr. It returns nil when the command has ended, or else ctx's error. A slow onEvent holds
// nothing up; if it falls behind by more than the log keeps, a note says so.
func (j *Job) Follow(ctx context.Context, onEvent func(Event)) error {
	for at := new(logPosition); ; {
		ended := isClosed(j.done)
		events, grown := j.log.since(at)
		for _, event := range events {
			onEvent(event)
		}
		if ended {
			return nil
		}
		select {
		case <-grown:
		case <-j.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Kill ends the command and all the processes that it started, and returns once they are gone.
func (j *Job) Kill() {
	j.stop()
	<-j.done
	if j.child != nil {
		j.child.Kill()
	}
}

// jobs are a kernel's background commands, oldest first.
type jobs struct {
	mu   sync.Mutex
	list []*Job
}

func (all *jobs) add(job *Job) {
	all.mu.Lock()
	defer all.mu.Unlock()
	ended := 0
	for i := len(all.list) - 1; i >= 0; i-- {
		if isClosed(all.list[i].done) {
			ended++
			if ended > maxEndedJobs {
				all.list = slices.Delete(all.list, i, i+1)
			}
		}
	}
	all.list = append(all.list, job)
}

// Jobs lists the background commands that run, and the latest 32 that have ended, oldest first.
// A restart does not clear the list.
func (k *Kernel) Jobs() []*Job {
	k.jobs.mu.Lock()
	defer k.jobs.mu.Unlock()
	return slices.Clone(k.jobs.list)
}

// Job returns the one of Jobs that has an ID, or nil.
func (k *Kernel) Job(id string) *Job {
	for _, job := range k.Jobs() {
		if job.id == id {
			return job
		}
	}
	return nil
}
