package repl

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/cellrequest"
	"github.com/kern-kernel/kern-kernel/internal/jsonio"
	"github.com/kern-kernel/kern-kernel/internal/lines"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// JSON answers each line of in with one line on out, in order, until the input or ctx ends. An
// interrupt stops the running cell, or the loop if there is none.
func JSON(ctx context.Context, sandbox *cellrunner.Sandbox, in io.Reader, out io.Writer, interrupts <-chan os.Signal) error {
	kernel, err := sandbox.NewKernel(cellrunner.KernelOptions{})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for input := lines.Read(ctx, in, maxLine); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-interrupts:
			return ErrInterrupted
		case line, ok := <-input:
			if !ok || line.Err != nil {
				return line.Err
			}
			result, err := answer(ctx, kernel, line, interrupts)
			if err == nil {
				err = writeResult(out, lines.ID(line.Text), result)
			}
			if err != nil {
				return err
			}
		}
	}
}

func answer(ctx context.Context, kernel *cellrunner.Kernel, line lines.Line, interrupts <-chan os.Signal) (*cellrunner.Result, error) {
	if line.TooLong {
		return refusal(fmt.Errorf("the line is longer than %d MiB; put the data in a workspace file", maxLine>>20)), nil
	}
	request, err := cellrequest.Parse(line.Text)
	if err != nil {
		return refusal(err), nil
	}
	var result *cellrunner.Result
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = kernel.Run(ctx, request.Cell())
	}()
	for {
		select {
		case <-interrupts:
			kernel.Interrupt()
		case <-done:
			if errors.Is(err, cellrunner.ErrInvalid) {
				return refusal(err), nil
			}
			return result, err
		}
	}
}

// refusal has the shape of any other result, so that a caller needs no second reader.
func refusal(why error) *cellrunner.Result {
	const exitUsage = 2
	e := &cellrunner.CellError{Name: "InvalidRequest", Value: why.Error()}
	e.Traceback = []string{e.Error()}
	return &cellrunner.Result{ExitCode: exitUsage, Error: e, Results: []cellrunner.Bundle{}, Files: []warmbox.FileChange{}}
}

func writeResult(out io.Writer, id json.RawMessage, result *cellrunner.Result) error {
	return jsonio.WriteLine(out, struct {
		ID json.RawMessage `json:"id"`
		*cellrunner.Result
	}{id, result})
}
