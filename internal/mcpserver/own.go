package mcpserver

import (
	"context"
	"errors"
	"io"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/language"
)

// Serve answers one client until its input ends and every call has its answer, or until ctx ends.
// The caller closes the sandbox, and with it the kernels that Serve made.
func Serve(ctx context.Context, sandbox *cellrunner.Sandbox, version string, in io.Reader, out io.Writer) error {
	target := &own{Sandbox: sandbox, kernels: map[cellrunner.Language]*cellrunner.Kernel{}}
	if _, err := target.kernel(sandbox.Config().Language); err != nil { // boots while the client introduces itself
		return err
	}
	family := &ownFamily{own: target, forks: map[string]*own{}}
	defer family.dropAll()
	sdk := newSDK(family, version, func(call mcp.ToolHandler) mcp.ToolHandler { return call })
	err := sdk.Run(ctx, newStdio(ctx, in, out))
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// own is the Target of a client that has a sandbox to itself, with a kernel for each language. The
// transport lets one tool run at a time, so it needs no lock.
type own struct {
	*cellrunner.Sandbox
	kernels map[cellrunner.Language]*cellrunner.Kernel
	lost    bool // a cancelled call lost the variables, and nobody has been told
}

// kernel returns a language's kernel, and starts it on first use.
func (o *own) kernel(language cellrunner.Language) (*cellrunner.Kernel, error) {
	if k, ok := o.kernels[language]; ok {
		return k, nil
	}
	k, err := o.NewKernel(cellrunner.KernelOptions{Language: language})
	if err == nil {
		o.kernels[language] = k
	}
	return k, err
}

func (o *own) WriteFile(name string, data []byte) error { return o.Workspace().WriteFile(name, data) }

func (o *own) KeepsVariables(lang *language.Language) bool {
	return lang.Warm() && (lang.HasCheckpoints() || !o.Config().Rollback)
}

func (o *own) Run(ctx context.Context, cell cellrunner.Cell) (*cellrunner.Result, error) {
	host, lang := cell.Language, language.Named(cell.Language)
	switch {
	case cell.Ephemeral, lang.Warm() && !o.KeepsVariables(lang):
		return o.Sandbox.Run(ctx, cell)
	case !lang.Warm():
		host = o.Config().Language
	}
	k, err := o.kernel(host)
	if err != nil {
		return nil, err
	}
	result, err := k.Run(ctx, cell)
	switch {
	case result == nil:
	case ctx.Err() != nil:
		o.lost = o.lost || result.StateLost
	case o.lost:
		o.lost, result.StateLost = false, true
	}
	return result, err
}

func (o *own) Refused(string, error) {}

func (o *own) Restart(ctx context.Context) error {
	for _, k := range o.kernels {
		if err := k.Restart(ctx); err != nil {
			return err
		}
	}
	o.lost = false
	return nil
}

// Checkpointed prefers a kernel in use that can take them. The default one gives its reason if it cannot.
func (o *own) Checkpointed() (*cellrunner.Kernel, error) {
	for _, lang := range language.All() {
		if k := o.kernels[cellrunner.Language(lang.Name)]; k != nil && lang.HasCheckpoints() {
			return k, nil
		}
	}
	return o.kernels[o.Config().Language], nil
}
