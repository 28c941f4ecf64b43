package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/cellrequest"
	"github.com/kern-kernel/kern-kernel/internal/language"
)

func (s *server) runCode(ctx context.Context, r *request) (*mcp.CallToolResult, error) {
	var notes []string
	timeout, err := cellrequest.Timeout(r.TimeoutS)
	if err != nil {
		return nil, fmt.Errorf("timeout_s %w", err)
	}
	// kern's server takes any timeout_s, so a caller written for it is not turned away.
	if most := s.config.MaxTimeout; timeout > most {
		timeout = most
		notes = append(notes, fmt.Sprintf("timeout_s was lowered to %g, the most that this server allows (--max-timeout)", most.Seconds()))
	}
	cell := cellrunner.Cell{Code: r.Code, Language: cmp.Or(cellrunner.Language(r.Language), s.config.Language), Timeout: timeout}

	run := s.sandbox.Run
	switch lang := language.Named(cell.Language); {
	case r.Language == posixShell:
		cell.Language = cellrunner.Language(language.ForProgram(posixShell).Name)
		cell.Code, cell.Argv = "", []string{posixShell, "-c", r.Code}
	case lang.Warm() && s.config.Rollback && !lang.HasCheckpoints():
		notes = append(notes, lang.ShortTitle+" ran in a fresh box and kept no variables, because --rollback needs Python")
	case lang.Warm() && !r.Ephemeral:
		k, err := s.kernel(cell.Language)
		if err != nil {
			return nil, err
		}
		run = k.Run
	}
	if token := r.call.Params.GetProgressToken(); token != nil {
		p := startProgress(ctx, r.call.Session, token)
		defer p.stop()
		cell.OnEvent = p.observe
	}

	result, err := run(ctx, cell)
	if ctx.Err() != nil && result != nil && result.StateLost {
		s.pendingNotes = append(s.pendingNotes, "an earlier call was cancelled and had to be killed; variables and imports from before it are gone")
	}
	err = cmp.Or(err, ctx.Err())
	if err != nil {
		return nil, err
	}
	notes, s.pendingNotes = append(s.pendingNotes, notes...), nil
	return newReply(result, s.spills, notes), nil
}

func (s *server) restart(ctx context.Context, _ *request) (*mcp.CallToolResult, error) {
	for _, k := range s.kernels {
		if err := k.Restart(ctx); err != nil {
			return nil, err
		}
	}
	s.pendingNotes = nil
	return textResult("Restarted. All variables, imports and checkpoints are gone; the workspace's files are kept."), nil
}

// checkpointed is the kernel that checkpoints are asked of: one in use that can take them, and otherwise
// the default one, which gives its reason if it cannot.
func (s *server) checkpointed() *cellrunner.Kernel {
	for _, lang := range language.All() {
		if k := s.kernels[cellrunner.Language(lang.Name)]; k != nil && lang.HasCheckpoints() {
			return k
		}
	}
	return s.kernels[s.config.Language]
}

func (s *server) checkpoint(ctx context.Context, r *request) (*mcp.CallToolResult, error) {
	k := s.checkpointed()
	if err := k.Checkpoint(ctx, r.Name); err != nil {
		return nil, err
	}
	text := fmt.Sprintf("Saved checkpoint %s. Checkpoints now held: %s.", r.Name, strings.Join(k.Status().Checkpoints, ", "))
	return withWarnings(text, k), nil
}

func (s *server) rollback(ctx context.Context, r *request) (*mcp.CallToolResult, error) {
	k := s.checkpointed()
	if _, err := k.Rollback(ctx, r.Name); err != nil {
		return nil, err
	}
	return withWarnings(fmt.Sprintf("Rolled back to checkpoint %s. Variables are as they were then; files were not put back.", r.Name), k), nil
}

func withWarnings(text string, k *cellrunner.Kernel) *mcp.CallToolResult {
	for _, warning := range k.CheckpointWarnings() {
		text += " " + shorten(warning, maxNote)
	}
	return textResult(text)
}
