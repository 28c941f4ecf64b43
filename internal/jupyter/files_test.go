package jupyter

import (
	"context"
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/kernelproto"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// cellRecorder is a real kernel that notes what it is asked to run.
type cellRecorder struct {
	runner
	cells chan cellrunner.Cell
}

func (r cellRecorder) Run(ctx context.Context, cell cellrunner.Cell) (*cellrunner.Result, error) {
	r.cells <- cell
	return r.runner.Run(ctx, cell)
}

type silentClient struct{}

func (silentClient) Send(kernelproto.Channel, *kernelproto.Message) error { return nil }

func TestOnlyExecuteListsChangedFiles(t *testing.T) {
	sandbox, err := cellrunner.Open(t.Context(), cellrunner.Config{Engine: warmbox.EngineBuiltin, Python: testenv.Python(t)})
	if err != nil {
		t.Fatal(err)
	}
	defer sandbox.Close()
	inner, err := sandbox.NewKernel(cellrunner.KernelOptions{})
	if err != nil {
		t.Fatal(err)
	}
	recorder := cellRecorder{inner, make(chan cellrunner.Cell, 2)}
	k := newKernel(Options{Publish: func([]*kernelproto.Message) {}})
	k.start(recorder)
	defer k.Close()

	request := kernelproto.NewSession().New(kernelproto.ExecuteRequest, nil, []byte(`{"code": "open('a', 'w').close()"}`))
	k.Handle(kernelproto.Shell, request, silentClient{})
	if cell := <-recorder.cells; !cell.SkipFiles {
		t.Error("an execute_request asked for a list of files, which its reply drops")
	}
	result, err := k.Execute(t.Context(), cellrunner.Cell{Code: "open('b', 'w').close()"})
	if err != nil || len(result.Files) != 1 || result.Files[0].Path != "b" {
		t.Errorf("got %+v, %v; want the file b alone", result, err)
	}
}
