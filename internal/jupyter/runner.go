package jupyter

import (
	"context"
	"encoding/json"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

// runner is what a Kernel needs of a [cellrunner.Kernel].
type runner interface {
	Ready(ctx context.Context) error
	Run(ctx context.Context, cell cellrunner.Cell) (*cellrunner.Result, error)
	Interrupt()
	Restart(ctx context.Context) error
	Complete(ctx context.Context, code string, cursor int) (cellrunner.Completions, error)
	Inspect(ctx context.Context, code string, cursor, detail int) (cellrunner.Bundle, error)
	IsComplete(ctx context.Context, code string) (cellrunner.Completeness, error)
	History(ctx context.Context, query json.RawMessage) (json.RawMessage, error)
	SendComm(ctx context.Context, c cellrunner.Comm, origin []byte, onEvent func(cellrunner.Event)) error
	Debug(ctx context.Context, r cellrunner.DebugRequest) (json.RawMessage, error)
	Status() cellrunner.Status
	Close() error
}

// unavailable is the runner of a sandbox that could not be opened.
type unavailable struct {
	fault    *cellrunner.Fault
	language cellrunner.Language
}

func (u unavailable) Ready(context.Context) error   { return u.fault }
func (u unavailable) Restart(context.Context) error { return u.fault }
func (unavailable) Interrupt()                      {}
func (unavailable) Close() error                    { return nil }

func (u unavailable) Status() cellrunner.Status { return cellrunner.Status{Language: u.language} }

func (u unavailable) Run(context.Context, cellrunner.Cell) (*cellrunner.Result, error) {
	return nil, u.fault
}

func (u unavailable) Complete(context.Context, string, int) (cellrunner.Completions, error) {
	return cellrunner.Completions{}, u.fault
}

func (u unavailable) Inspect(context.Context, string, int, int) (cellrunner.Bundle, error) {
	return nil, u.fault
}

func (u unavailable) IsComplete(context.Context, string) (cellrunner.Completeness, error) {
	return cellrunner.Completeness{}, u.fault
}

func (u unavailable) History(context.Context, json.RawMessage) (json.RawMessage, error) {
	return nil, u.fault
}

func (u unavailable) SendComm(context.Context, cellrunner.Comm, []byte, func(cellrunner.Event)) error {
	return u.fault
}

// Debug still describes a debugger that is off, since JupyterLab asks that of every kernel that it opens.
func (u unavailable) Debug(_ context.Context, r cellrunner.DebugRequest) (json.RawMessage, error) {
	if r.Command == "debugInfo" {
		return json.RawMessage(`{"isStarted":false,"breakpoints":[],"stoppedThreads":[],"hashMethod":"Murmur2"}`), nil
	}
	return nil, u.fault
}
