package web

import (
	"context"
	"net/http"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/mcpserver"
	"github.com/kern-kernel/kern-kernel/internal/pool"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// serveMCP answers one MCP message on the caller's sandbox, which it creates if need be.
func (s *Server) serveMCP(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(w, r, mcpserver.MaxMessage)
	if err != nil {
		return err
	}
	sandbox, _, err := s.pool.Ensure(userOf(r), r.PathValue("sandbox"), pool.Settings{})
	if err != nil {
		return err
	}
	target, release, err := s.openMCPTarget(r, sandbox)
	if err != nil {
		return err
	}
	defer release()
	s.mcp.Serve(deadlineResponse{w}, r, body, sandbox.Key, target)
	return nil
}

func (s *Server) openMCPTarget(r *http.Request, sandbox *pool.Sandbox) (_ mcpTarget, release func(), err error) {
	policy, err := sandbox.Policy()
	if err != nil {
		return mcpTarget{}, nil, err
	}
	workspace, release, err := sandbox.Files()
	return mcpTarget{s, r, sandbox, policy, workspace}, release, err
}

// mcpTarget is a sandbox for the length of one request.
type mcpTarget struct {
	server    *Server
	request   *http.Request
	sandbox   *pool.Sandbox
	policy    cellrunner.Config
	workspace *warmbox.Workspace
}

func (t mcpTarget) Config() cellrunner.Config     { return t.policy }
func (t mcpTarget) Workspace() *warmbox.Workspace { return t.workspace }
func (t mcpTarget) Restart(context.Context) error { return t.sandbox.Restart() }

func (t mcpTarget) KeepsVariables(lang *language.Language) bool {
	return lang == language.Named(t.policy.Language)
}

func (t mcpTarget) WriteFile(name string, data []byte) error {
	if int64(len(data)) > t.server.config.MaxUpload {
		return t.server.errUploadTooLarge()
	}
	err := t.workspace.WriteFile(name, data)
	if err == nil {
		t.sandbox.AuditWrites("uploaded", name)
	}
	return err
}

func (t mcpTarget) Run(ctx context.Context, cell cellrunner.Cell) (*cellrunner.Result, error) {
	result, err := t.sandbox.Execute(ctx, cell)
	if err == nil {
		t.server.countCell(result)
	}
	return result, err
}

func (t mcpTarget) Checkpointed() (*cellrunner.Kernel, error) {
	k, release, err := t.sandbox.Kernel()
	if err != nil {
		return nil, err
	}
	release() // the request holds the sandbox's files, so it does not idle
	return k.Runner(), nil
}

func (t mcpTarget) Refused(tool string, err error) {
	problem := asProblem(fileProblem(err))
	if problem.status == http.StatusInternalServerError { // the tools' own checks have no type
		problem = asProblem(badRequest("%v", err))
	}
	t.server.auditRefusal(t.request, callerOf(t.request), "MCP "+tool, problem)
}
