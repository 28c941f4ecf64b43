package web

import (
	"errors"
	"net/http"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/cellrequest"
	"github.com/kern-kernel/kern-kernel/internal/jsonio"
	"github.com/kern-kernel/kern-kernel/internal/pool"
)

// commandSummary is a background command in a list. ExitCode is nil while it runs.
type commandSummary struct {
	ID       string            `json:"id"`
	Command  string            `json:"command"`
	Running  bool              `json:"running"`
	ExitCode *int              `json:"exit_code"`
	Fault    *cellrunner.Fault `json:"fault"`
}

// commandModel is a background command at one moment.
type commandModel struct {
	Event string `json:"event,omitempty"`
	commandSummary
	Stdout     string  `json:"stdout"`
	Stderr     string  `json:"stderr"`
	Truncated  bool    `json:"truncated"`
	DurationMS float64 `json:"duration_ms"`
	StateLost  bool    `json:"state_lost"`
}

func newCommandModel(job *cellrunner.Job) commandModel {
	r, running := job.Result()
	model := commandModel{
		commandSummary: commandSummary{ID: job.ID(), Command: job.Text(), Running: running, Fault: r.Fault},
		Stdout:         r.Stdout, Stderr: r.Stderr, Truncated: r.Truncated, DurationMS: r.DurationMS, StateLost: r.StateLost,
	}
	if !running {
		model.ExitCode = &r.ExitCode
	}
	return model
}

// startCommand answers 200 for every command that ran, however it ended. A client that leaves kills its
// command, unless that is in the background.
func (s *Server) startCommand(w http.ResponseWriter, r *http.Request, sandbox *pool.Sandbox) error {
	body, err := readBody(w, r, maxCellBytes)
	if err != nil {
		return err
	}
	request, err := cellrequest.ParseCommand(body)
	if err != nil {
		return err
	}
	command, err := sandbox.StartCommand(r.Context(), request)
	if fault, ok := errors.AsType[*cellrunner.Fault](err); ok {
		return refuse(http.StatusConflict, string(fault.Type), "%s", fault.Message)
	} else if err != nil {
		return err
	}
	switch {
	case request.Background:
		writeJSON(w, http.StatusOK, newCommandModel(command.Job))
	case wantsStream(r):
		streamJob(w, r, command.Job, func() any { return answer{Event: "done", Result: command.Wait()} })
	default:
		writeJSON(w, http.StatusOK, command.Wait())
	}
	return nil
}

func listCommands(w http.ResponseWriter, _ *http.Request, sandbox *pool.Sandbox) error {
	summaries := []commandSummary{}
	for _, job := range sandbox.Jobs() {
		summaries = append(summaries, newCommandModel(job).commandSummary)
	}
	writeJSON(w, http.StatusOK, map[string]any{"commands": summaries})
	return nil
}

func getCommand(w http.ResponseWriter, r *http.Request, sandbox *pool.Sandbox) error {
	job, err := sandbox.Job(r.PathValue("command"))
	switch {
	case err != nil:
		return err
	case wantsStream(r):
		streamJob(w, r, job, func() any {
			model := newCommandModel(job)
			model.Event = "done"
			return model
		})
	default:
		writeJSON(w, http.StatusOK, newCommandModel(job))
	}
	return nil
}

func killCommand(w http.ResponseWriter, r *http.Request, sandbox *pool.Sandbox) error {
	job, err := sandbox.Job(r.PathValue("command"))
	if err != nil {
		return err
	}
	job.Kill()
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// streamJob writes a command's output as it comes, and last once it has ended. A write that fails ends
// the request's context.
func streamJob(w http.ResponseWriter, r *http.Request, job *cellrunner.Job, last func() any) {
	w.Header().Set("Content-Type", ndjson)
	w.Header().Set("X-Accel-Buffering", "no")
	control := http.NewResponseController(w)
	_ = control.Flush()
	write := func(line any) {
		_ = jsonio.WriteLine(deadlineResponse{w}, line)
		_ = control.Flush()
		_ = control.SetWriteDeadline(time.Time{}) // HTTP/2 would end a quiet stream at the deadline
	}
	if job.Follow(r.Context(), func(event cellrunner.Event) { write(eventLine{Event: event.Kind, Text: event.Text}) }) == nil {
		write(last())
	}
}
