// Package mcpserver offers a sandbox to a model over the Model Context Protocol. Its tools are those
// of kern's own server, and more for a kernel that keeps its variables.
package mcpserver

import (
	"context"
	"errors"
	"io"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

// server serves one client. The transport lets one tool run at a time, so it needs no lock.
type server struct {
	sandbox *cellrunner.Sandbox
	config  cellrunner.Config
	kernels map[cellrunner.Language]*cellrunner.Kernel
	spills  *spills
	// pendingNotes holds notes that a cancelled call could not deliver, for the next run_code.
	pendingNotes []string
}

// Serve answers one client until its input ends and every call has its answer, or until ctx ends.
// The caller closes the sandbox, and with it the kernels that Serve made.
func Serve(ctx context.Context, sandbox *cellrunner.Sandbox, version string, in io.Reader, out io.Writer) error {
	s := &server{
		sandbox: sandbox, config: sandbox.Config(),
		kernels: map[cellrunner.Language]*cellrunner.Kernel{},
		spills:  newSpills(sandbox.Workspace()),
	}
	if _, err := s.kernel(s.config.Language); err != nil { // boots while the client introduces itself
		return err
	}
	sdk := mcp.NewServer(&mcp.Implementation{Name: "kern-kernel", Version: version},
		&mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}})
	for _, t := range s.tools() {
		sdk.AddTool(t.describe(), t.call)
	}
	err := sdk.Run(ctx, newStdio(ctx, in, out))
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// kernel returns a language's kernel, and starts it on first use.
func (s *server) kernel(language cellrunner.Language) (*cellrunner.Kernel, error) {
	if k, ok := s.kernels[language]; ok {
		return k, nil
	}
	k, err := s.sandbox.NewKernel(cellrunner.KernelOptions{Language: language})
	if err == nil {
		s.kernels[language] = k
	}
	return k, err
}

func textResult(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}
