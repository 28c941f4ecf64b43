package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

func (s *server) runCode(ctx context.Context, r *request) (*mcp.CallToolResult, error) {
	var notes []string
	cell := cellrunner.Cell{Code: r.Code, Language: cmp.Or(cellrunner.Language(r.Language), s.config.Language)}
	// kern's server takes any timeout_s, so a caller written for it is not turned away.
	if most := s.config.MaxTimeout; r.TimeoutS > most.Seconds() {
		cell.Timeout = most
		notes = append(notes, fmt.Sprintf("timeout_s was lowered to %g, the most that this server allows (--max-timeout)", most.Seconds()))
	} else if r.TimeoutS > 0 {
		cell.Timeout = max(time.Nanosecond, time.Duration(r.TimeoutS*float64(time.Second)))
	}

	run := s.sandbox.Run
	if cell.Language == posixShell {
		cell.Code, cell.Language, cell.Argv = "", cellrunner.Bash, []string{posixShell, "-c", r.Code}
	} else if cell.Language == cellrunner.Node && s.config.Rollback {
		notes = append(notes, "Node ran in a fresh box and kept no variables, because --rollback needs Python")
	} else if cell.Language != cellrunner.Bash && !r.Ephemeral {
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
		s.unsaid = append(s.unsaid, "an earlier call was cancelled and had to be killed; variables and imports from before it are gone")
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	notes, s.unsaid = append(s.unsaid, notes...), nil
	return newReply(result, s.spills, notes), nil
}

func (s *server) restart(ctx context.Context, _ *request) (*mcp.CallToolResult, error) {
	for _, k := range s.kernels {
		if err := k.Restart(ctx); err != nil {
			return nil, err
		}
	}
	s.unsaid = nil
	return textResult("Restarted. All variables, imports and checkpoints are gone; the workspace's files are kept."), nil
}

// checkpointed is the kernel that checkpoints are asked of: Python's once it is in use, and otherwise
// the default one, which gives its reason if it has none.
func (s *server) checkpointed() *cellrunner.Kernel {
	return cmp.Or(s.kernels[cellrunner.Python], s.kernels[s.config.Language])
}

func (s *server) checkpoint(ctx context.Context, r *request) (*mcp.CallToolResult, error) {
	k := s.checkpointed()
	if err := k.Checkpoint(ctx, r.Name); err != nil {
		return nil, err
	}
	return textResult(fmt.Sprintf("Saved checkpoint %s. Checkpoints now held: %s.", r.Name, strings.Join(k.Status().Checkpoints, ", "))), nil
}

func (s *server) rollback(ctx context.Context, r *request) (*mcp.CallToolResult, error) {
	lostThreads, err := s.checkpointed().Rollback(ctx, r.Name)
	if err != nil {
		return nil, err
	}
	text := fmt.Sprintf("Rolled back to checkpoint %s. Variables are as they were then; files were not put back.", r.Name)
	if len(lostThreads) > 0 {
		text += " These threads did not come back: " + shorten(strings.Join(lostThreads, ", "), maxNote) + "."
	}
	return textResult(text), nil
}
