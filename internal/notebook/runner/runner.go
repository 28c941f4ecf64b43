// Package runner runs a notebook's cells in order on a kernel, records their outputs in the notebook,
// and saves it as it goes.
package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/notebook"
	"github.com/kern-kernel/kern-kernel/internal/pyjson"
)

const (
	skipTag   = "skip-execution"
	raisesTag = "raises-exception"
	// papermill adds cells with this tag to point at the cell that failed.
	papermillErrorTag = "papermill-error-cell-tag"
)

// Options says how to run.
type Options struct {
	AllowErrors bool
	NoTimings   bool
	Targets     []Target
	Watcher     Watcher // required
	Script      string  // the path, as a box sees it, of the script that the cells come from, if any
}

// Watcher follows a run. Event may be called from another goroutine, also between cells.
type Watcher interface {
	// StartCell announces nb.Cells[index]; progress.Ran cells came before it.
	StartCell(nb *notebook.Notebook, index int, progress Outcome)
	Event(e cellrunner.Event)
	EndCell()
	Warn(message string)
}

type run struct {
	Options
	sandbox *cellrunner.Sandbox
	kernel  *cellrunner.Kernel
	record  *record
	session string
	outcome Outcome // guarded by record.mu
	warned  bool    // of a failed save
}

// Run runs nb, and saves it a last time once the box is gone. A cancelled ctx interrupts the cell at
// hand and ends the run.
//
// The error is the kernel's if it did not start, and then nothing was changed or saved. Otherwise it
// says which targets could not be saved.
func Run(ctx context.Context, sandbox *cellrunner.Sandbox, nb *notebook.Notebook, o Options) (Outcome, error) {
	r := &run{Options: o, sandbox: sandbox, record: newRecord(nb, len(o.Targets) > 0), session: uuid.NewString()}
	r.outcome.Started = time.Now()
	var err error
	r.kernel, err = sandbox.NewKernel(cellrunner.KernelOptions{OnLate: r.event})
	if err != nil {
		return r.outcome, err
	}
	if err := r.awaitKernel(ctx); err != nil {
		_ = r.kernel.Close()
		return r.outcome, err
	}
	r.record.edit(r.prepare)

	saver := startAutosaver(r.autosave)
	reachedEnd := true
	for index, cell := range nb.Cells {
		if !isRunnable(cell) {
			continue
		}
		saver.offer()
		reachedEnd = r.runCell(ctx, index)
		if !reachedEnd {
			break
		}
	}
	if reachedEnd {
		r.finish(ctx)
	}
	_ = r.kernel.Close() // all that could go wrong is in the outputs by now
	saver.close()
	r.record.edit(func() { r.outcome.Ended, r.outcome.Refused = time.Now(), sandbox.Refused() })
	return r.outcome, r.finalSave()
}

func (r *run) awaitKernel(ctx context.Context) error {
	if r.sandbox.Config().Setup != "" {
		// Only a cell is shown the output of the set-up command, and this one waits for it and runs nothing.
		_, _ = r.kernel.Run(ctx, cellrunner.Cell{Code: "%kern status", NoHistory: true, OnEvent: func(e cellrunner.Event) {
			if e.Kind == cellrunner.EventProgress {
				r.Watcher.Event(e)
			}
		}})
	}
	return r.kernel.Ready(ctx)
}

func isRunnable(cell *notebook.Cell) bool {
	return cell.Type == notebook.Code && strings.TrimSpace(cell.Source) != "" && !cell.HasTag(skipTag)
}

func source(cell *notebook.Cell) string { return strings.ReplaceAll(cell.Source, "\r\n", "\n") }

// prepare clears the traces of an earlier run, so that a saved notebook never mixes two runs.
func (r *run) prepare() {
	nb := r.record.nb
	nb.Cells = slices.DeleteFunc(nb.Cells, func(c *notebook.Cell) bool { return c.HasTag(papermillErrorTag) })
	for _, cell := range nb.Cells {
		if cell.Type == notebook.Code {
			cell.Reset()
		}
		if isRunnable(cell) {
			r.outcome.Total++
		}
	}
	if record := notebook.Child(nb.Metadata, "papermill"); record["exception"] != nil {
		record["exception"] = nil
	}
	status := r.kernel.Status()
	nb.Metadata["language_info"] = decodeObject(language.Named(status.Language).Info(status.Version))
}

// runCell reports whether the run goes on.
func (r *run) runCell(ctx context.Context, index int) bool {
	cell := r.record.nb.Cells[index]
	if ctx.Err() != nil {
		r.record.edit(func() { r.outcome.Interrupted = true })
		return false
	}
	r.Watcher.StartCell(r.record.nb, index, r.outcome)
	count := r.outcome.Ran + 1
	req := &request{id: fmt.Sprintf("%s_%d", r.session, count), cell: cell}
	start := time.Now()
	origin := r.origin(req.id, "execute_request", start, notebook.Object{"cellId": cell.ID})
	r.record.edit(func() {
		cell.Count, r.record.requests[string(origin)], r.record.latest = pyjson.Int(count), req, req
	})

	run := r.kernel.Run
	if cell == r.record.nb.Whole && r.Script != "" {
		run = r.kernel.RunScript
	}
	result, err := run(ctx, cellrunner.Cell{
		Code: source(cell), File: r.Script, Count: count, Origin: origin,
		OnEvent: r.event, StreamOnly: true, InNotebook: true, OnlyRichValue: true,
	})
	end := time.Now()
	if result == nil {
		result = &cellrunner.Result{ExitCode: 1, Error: &cellrunner.CellError{Name: "NotRun", Value: err.Error()}}
	}
	r.Watcher.EndCell()

	var goOn bool
	var updates []cellrunner.Comm
	r.record.edit(func() {
		if !r.NoTimings {
			cell.SetTiming(start, end)
		}
		if failure := result.Failure(); failure != nil {
			r.record.showFailure(req, failure)
		}
		goOn, updates = r.judge(cell, result, ctx.Err() != nil), r.record.widgets.takeUpdates()
	})
	for i, update := range updates {
		if goOn {
			origin := r.origin(fmt.Sprintf("%s_%d", req.id, i), "comm_msg", end, notebook.Object{})
			_ = r.kernel.SendComm(ctx, update, origin, r.event) // the next cell meets whatever went wrong
		}
	}
	return goOn
}

// finish fails the run if the interpreter ends with an exit code, and shows that in the last cell.
func (r *run) finish(ctx context.Context) {
	result, _ := r.kernel.Finish(ctx, r.event) // there is none if a script has closed the kernel
	if result == nil || result.Failure() == nil {
		return
	}
	r.record.edit(func() {
		o := &r.outcome
		if r.record.latest != nil {
			r.record.showFailure(r.record.latest, result.Failure())
		}
		if ctx.Err() != nil {
			o.Interrupted = true
		} else if o.Failed == nil && (!r.AllowErrors || result.Fault != nil) {
			o.Failed, o.FailedAt = result, o.Ran
		}
	})
}

// judge adds a cell's result to the outcome, and reports whether the run goes on.
func (r *run) judge(cell *notebook.Cell, result *cellrunner.Result, interrupted bool) bool {
	o, failure := &r.outcome, result.Failure()
	o.Ran++
	fatal := result.Fault != nil && result.Fault.Type == cellrunner.FaultStartupFailed ||
		result.StateLost && r.sandbox.Config().AfterFault == cellrunner.AfterFaultRefuse
	switch {
	case interrupted:
		o.Interrupted = true
	case failure == nil, !fatal && cell.HasTag(raisesTag):
		return true
	case result.Error != nil && result.Error.Name == "SystemExit" && result.ExitCode == 0:
		o.Exited = true // as papermill takes sys.exit()
	case !fatal && r.AllowErrors:
		// An allowed exception is the code's own affair. A fault or a crash still fails the run.
		o.Allowed++
		if o.Failed == nil && (result.Fault != nil || result.StateLost) {
			o.Failed, o.FailedAt = result, o.Ran
		}
		return true
	default:
		o.Failed, o.FailedAt = result, o.Ran
	}
	return false
}

// origin makes up the Jupyter message that a request stands for. An Output widget names the request
// whose output it captures by this id.
func (r *run) origin(id, msgType string, date time.Time, metadata notebook.Object) []byte {
	return pyjson.Compact(nil, notebook.Object{"metadata": metadata, "header": notebook.Object{
		"msg_id": id, "msg_type": msgType, "session": r.session, "username": "", "version": "5.5",
		"date": date.UTC().Format(time.RFC3339),
	}})
}

func (r *run) event(e cellrunner.Event) {
	r.record.event(e)
	r.Watcher.Event(e)
}
