package mcpserver

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// Target is the sandbox that the tools act on.
type Target interface {
	// Config returns its settings, with the defaults filled in.
	Config() cellrunner.Config
	// Workspace is for reading, and for output that does not fit in a reply.
	Workspace() *warmbox.Workspace
	// WriteFile writes a file that the model asked for.
	WriteFile(name string, data []byte) error
	// KeepsVariables says whether Run has a warm kernel for a language.
	KeepsVariables(lang *language.Language) bool
	// Run runs a cell on that kernel, and a shell's cell in the lasting shell. Any other, and any that is
	// ephemeral, gets a fresh box.
	Run(ctx context.Context, cell cellrunner.Cell) (*cellrunner.Result, error)
	// Restart drops all variables.
	Restart(ctx context.Context) error
	// Checkpointed returns the kernel that checkpoints are asked of.
	Checkpointed() (*cellrunner.Kernel, error)
	// Refused hears of each call that ended with an error in place of a result.
	Refused(tool string, err error)
}

// server holds the tools. All that lasts from call to call is in its target.
type server struct {
	family Family
	target Target // the family's sandbox, or the fork that a call names
	config cellrunner.Config
}

// newSDK returns the protocol's server. around may change the context that a tool runs in.
func newSDK(family Family, version string, around func(mcp.ToolHandler) mcp.ToolHandler) *mcp.Server {
	s := &server{family, family, family.Config()}
	sdk := mcp.NewServer(&mcp.Implementation{Name: "kern-kernel", Version: version},
		&mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}})
	for _, t := range s.tools() {
		sdk.AddTool(t.describe(), around(s.handler(t)))
	}
	return sdk
}

func textResult(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}
