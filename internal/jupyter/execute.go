package jupyter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/cellrequest"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

func (k *Kernel) execute(ctx context.Context, r *request) (object, error) {
	ask := struct {
		Code            *string           `json:"code"`
		Silent          bool              `json:"silent"`
		StoreHistory    bool              `json:"store_history"`
		UserExpressions map[string]string `json:"user_expressions"`
		AllowStdin      bool              `json:"allow_stdin"`
		StopOnError     bool              `json:"stop_on_error"`
	}{StoreHistory: true, StopOnError: true}
	if err := decode("content", r.msg.Content, &ask); err != nil {
		return nil, err
	}
	if ask.Code == nil {
		return nil, fmt.Errorf(`%w: the content has no "code"`, errBadRequest)
	}
	cell := cellrunner.Cell{
		InNotebook: true,
		Code:       *ask.Code, Silent: ask.Silent, NoHistory: !ask.StoreHistory,
		UserExpressions: ask.UserExpressions, StreamOnly: true,
		SkipFiles: true, // a reply has no place for them
	}
	if ask.AllowStdin {
		cell.Input = func(ctx context.Context, p cellrunner.Prompt) (string, error) { return k.prompt(ctx, r, p) }
	}

	// A failure aborts only the cells that were sent before a client could see its error.
	stops := ask.StopOnError && !ask.Silent
	var shown *cellrunner.CellError
	var lastUnaware int
	if stops {
		cell.OnEvent = func(e cellrunner.Event) {
			if e.Kind == cellrunner.EventError {
				shown, lastUnaware = e.Error, k.queue.awaitBurst()
			}
		}
	}

	k.announce(r, &cell)
	var result *cellrunner.Result
	err := applyMetadata(&cell, r.msg.Metadata)
	if err == nil {
		result, err = k.run(ctx, r, cell)
	}
	if stops && (result == nil || result.Failure() != nil) {
		if shown == nil || result == nil || shown.Name != result.Failure().Name { // no client has seen this failure
			lastUnaware = k.queue.awaitBurst()
		}
		k.queue.abortCells(lastUnaware)
	}
	if result == nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return nil, err
	}

	content := newObject(0).number("execution_count", int(k.count.Load()))
	if failure := result.Failure(); failure != nil {
		content = content.text("status", "error").failure(failure)
	} else {
		content = content.text("status", "ok")
	}
	return content.raw("payload", result.Payload, "[]").raw("user_expressions", result.UserExpressions, "{}"), nil
}

// announce numbers cell, and publishes its busy and its input.
func (k *Kernel) announce(r *request, cell *cellrunner.Cell) {
	k.queue.setStage(announced)
	blank := strings.TrimSpace(cell.Code) == "" && len(cell.Argv) == 0
	cell.NoHistory = cell.NoHistory || cell.Silent || blank
	cell.Count = int(k.count.Load()) + 1
	if !cell.NoHistory {
		k.count.Add(1)
	}
	if cell.Silent {
		k.begin(r)
		return
	}
	k.lastCell.Store(r.msg)
	input := newObject(len(cell.Code)).text("code", cell.Code).number("execution_count", int(k.count.Load()))
	k.begin(r, k.opts.Session.New(kernelproto.ExecuteInput, r.msg.Header, []byte(input.end())))
	if k.notice != "" && !cell.NoHistory {
		k.out.write(stderr, r.msg.Header, strings.TrimSuffix(k.notice, "\n")+"\n")
		k.notice = ""
	}
}

// run runs a cell that has been announced, and publishes each event after cell.OnEvent has seen it.
func (k *Kernel) run(ctx context.Context, r *request, cell cellrunner.Cell) (*cellrunner.Result, error) {
	r.setOrigin()
	cell.Origin = r.origin
	alsoTell := cell.OnEvent
	cell.OnEvent = func(e cellrunner.Event) {
		if alsoTell != nil {
			alsoTell(e)
		}
		k.publishEvent(r, e)
	}
	stage := inBox
	if mayAwait(cell.Code) {
		stage = inBoxAwaiting
	}
	cell.OnStart = func() {
		if k.queue.setStage(stage) {
			k.runner.Interrupt()
		}
	}
	if k.opts.Around != nil {
		return k.opts.Around(ctx, cell, k.runner.Run)
	}
	return k.runner.Run(ctx, cell)
}

// mayAwait errs towards yes. A wrong yes only lets comm messages pass the cells that wait.
func mayAwait(code string) bool {
	// The last three are how a cell that does not await lets widgets be heard.
	signs := [...]string{"await", "async for", "async with", "do_one_iteration", "ui_events", "ui_poll"}
	return slices.ContainsFunc(signs[:], func(sign string) bool { return strings.Contains(code, sign) })
}

// applyMetadata reads a request's {"kern": {"ephemeral": true, "timeout_s": 90}} into cell.
func applyMetadata(cell *cellrunner.Cell, metadata []byte) error {
	var all struct {
		Kern jsontext.Value `json:"kern"`
	}
	if err := decode("metadata", metadata, &all); err != nil || all.Kern == nil {
		return err
	}
	var settings map[string]any
	if err := decode(`metadata's "kern"`, all.Kern, &settings); err != nil {
		return fmt.Errorf(`%w, such as {"ephemeral": true, "timeout_s": 90}`, err)
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if err := applySetting(cell, name, settings[name]); err != nil {
			return fmt.Errorf(`%w: %q in the metadata's "kern" %w`, errBadRequest, brief(name), err)
		}
	}
	return nil
}

// applySetting takes null for a setting that was left out. Its error reads on from the setting's name.
func applySetting(cell *cellrunner.Cell, name string, value any) (err error) {
	switch name {
	case "ephemeral":
		ephemeral, ok := value.(bool)
		if !ok && value != nil {
			return errors.New("must be true or false")
		}
		cell.Ephemeral = ephemeral
	case "timeout_s":
		seconds, ok := value.(float64)
		if !ok && value != nil {
			return errors.New("must be a number of seconds")
		}
		cell.Timeout, err = cellrequest.Timeout(seconds)
	default:
		return errors.New(`is not a setting; there are "ephemeral" and "timeout_s"`)
	}
	return err
}
