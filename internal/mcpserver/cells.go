package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/cellrequest"
	"github.com/kern-kernel/kern-kernel/internal/digest"
	"github.com/kern-kernel/kern-kernel/internal/language"
)

// call is a tool call that runs cells.
type call struct {
	target   Target
	timeout  time.Duration
	progress *progress // nil if the client wants none
	notes    []string
}

// begin reads what the tools that run cells share. The caller must end the call before it replies.
func (s *server) begin(ctx context.Context, r *request) (*call, error) {
	timeout, err := cellrequest.Timeout(r.TimeoutS)
	if err != nil {
		return nil, fmt.Errorf("timeout_s %w", err)
	}
	c := &call{target: s.target, timeout: timeout}
	// kern's server takes any timeout_s, so a caller written for it is not turned away.
	if most := s.config.MaxTimeout; timeout > most {
		c.timeout = most
		c.notes = append(c.notes, fmt.Sprintf("timeout_s was lowered to %g, the most that this server allows (--max-timeout)", most.Seconds()))
	}
	if token := r.call.Params.GetProgressToken(); token != nil {
		c.progress = startProgress(ctx, r.call.Session, token)
	}
	return c, nil
}

func (c *call) run(ctx context.Context, cell cellrunner.Cell) (*cellrunner.Result, error) {
	cell.Timeout = c.timeout
	if onEvent := cell.OnEvent; c.progress != nil {
		cell.OnEvent = func(event cellrunner.Event) {
			c.progress.observe(event)
			if onEvent != nil {
				onEvent(event)
			}
		}
	}
	result, err := c.target.Run(ctx, cell)
	return result, cmp.Or(err, ctx.Err())
}

func (c *call) end() {
	if c.progress != nil {
		c.progress.stop()
	}
}

// runOne replies with the images and then one text. The structured content is the usual result, cut in
// the same way, since some clients show a model that instead of the text.
func (s *server) runOne(ctx context.Context, r *request, cell cellrunner.Cell, notes ...string) (*mcp.CallToolResult, error) {
	c, err := s.begin(ctx, r)
	if err != nil {
		return nil, err
	}
	defer c.end()
	result, err := c.run(ctx, cell)
	if err != nil {
		return nil, err
	}
	d := digest.Of(result, s.target.Workspace(), append(c.notes, notes...)...)
	return &mcp.CallToolResult{Content: content(d), StructuredContent: d.Result, IsError: !result.Success}, nil
}

func content(d digest.Digest) (parts []mcp.Content) {
	for _, image := range d.Images {
		parts = append(parts, &mcp.ImageContent{MIMEType: image.MIMEType, Data: image.Data})
	}
	return append(parts, &mcp.TextContent{Text: d.Text})
}

func (s *server) runCode(ctx context.Context, r *request) (*mcp.CallToolResult, error) {
	var notes []string
	cell := cellrunner.Cell{Code: r.Code, Language: cmp.Or(cellrunner.Language(r.Language), s.config.Language), Ephemeral: r.Ephemeral}
	switch lang := language.Named(cell.Language); {
	case r.Language == posixShell:
		cell.Language = cellrunner.Language(shellLanguage().Name)
		cell.Code, cell.Argv, cell.Ephemeral = "", []string{posixShell, "-c", r.Code}, true
	case !lang.Warm():
		cell.Ephemeral = true
	case !r.Ephemeral && !s.target.KeepsVariables(lang):
		notes = append(notes, lang.ShortTitle+" ran in a fresh box and kept no variables, as this sandbox has no warm kernel for it")
	}
	return s.runOne(ctx, r, cell, notes...)
}

func shellLanguage() *language.Language { return language.ForProgram(posixShell) }

func (s *server) shell(ctx context.Context, r *request) (*mcp.CallToolResult, error) {
	return s.runOne(ctx, r, cellrunner.Cell{Code: r.Command, Language: cellrunner.Language(shellLanguage().Name)})
}

func (s *server) restart(ctx context.Context, _ *request) (*mcp.CallToolResult, error) {
	if err := s.target.Restart(ctx); err != nil {
		return nil, err
	}
	return textResult("Restarted. All variables, imports and checkpoints are gone; the workspace's files are kept."), nil
}

func (s *server) checkpoint(ctx context.Context, r *request) (*mcp.CallToolResult, error) {
	k, err := s.target.Checkpointed()
	if err != nil {
		return nil, err
	}
	if err := k.Checkpoint(ctx, r.Name); err != nil {
		return nil, err
	}
	text := fmt.Sprintf("Saved checkpoint %s. Checkpoints now held: %s.", r.Name, strings.Join(k.Status().Checkpoints, ", "))
	return withWarnings(text, k), nil
}

func (s *server) rollback(ctx context.Context, r *request) (*mcp.CallToolResult, error) {
	k, err := s.target.Checkpointed()
	if err != nil {
		return nil, err
	}
	if _, err := k.Rollback(ctx, r.Name); err != nil {
		return nil, err
	}
	return withWarnings(fmt.Sprintf("Rolled back to checkpoint %s. Variables are as they were then; files were not put back.", r.Name), k), nil
}

func withWarnings(text string, k *cellrunner.Kernel) *mcp.CallToolResult {
	for _, warning := range k.CheckpointWarnings() {
		text += " " + digest.Shorten(warning, digest.MaxNote)
	}
	return textResult(text)
}
