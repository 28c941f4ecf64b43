package pool

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// This file says where a kernel or a run has its files, and where they get what the set-up installed.

// allShareOneWorkspace reports whether the operator's folder is that of every kernel and run.
func (c *Config) allShareOneWorkspace() bool { return c.Sandbox.Workspace != "" && !c.SeveralUsers }

// spares is zero where a box's workspace depends on who asks for it.
func (c *Config) spares() int {
	if c.Sandbox.Workspace != "" && c.SeveralUsers {
		return 0
	}
	return c.Sandbox.Prewarm
}

// openFor opens the sandbox of a kernel or a run. A spare has no owner yet.
func (p *local) openFor(ctx context.Context, owner string, policy cellrunner.Config) (*cellrunner.Sandbox, error) {
	if p.config.allShareOneWorkspace() {
		policy.Origin = p.originFor(policy, true)
		return p.openSandbox(ctx, policy)
	}
	if policy.Workspace != "" {
		policy.Workspace = p.config.folderOf(owner)
	}
	return p.openOwn(ctx, policy)
}

// folderOf returns the owner's part of the operator's folder.
func (c *Config) folderOf(owner string) string {
	if c.SeveralUsers {
		return filepath.Join(c.Sandbox.Workspace, owner)
	}
	return c.Sandbox.Workspace
}

func (p *local) KeepsFiles() bool {
	return p.config.Sandbox.Workspace != "" && !p.config.Sandbox.Untrusted
}

// Folder is the workspace that an owner's kernels share.
type Folder struct {
	*warmbox.Workspace
	pool  *local
	owner string
}

func (p *local) Workspace(owner string) (*Folder, error) {
	if !p.KeepsFiles() {
		return nil, refuse(NoWorkspace, "Each kernel of this server has files of its own. Use /api/kernels/ID/files, or start the server with --workspace.")
	}
	dir := p.config.folderOf(owner)
	_ = os.Mkdir(dir, 0o755) // as the first kernel would; opening it says what is wrong
	files, err := warmbox.OpenWorkspace(dir)
	if err != nil {
		return nil, refuse(Conflict, "The workspace cannot be opened: %v. Ask the server's operator.", rootCause(err))
	}
	files.SetLimit(p.config.Sandbox.Disk)
	return &Folder{files, p, owner}, nil
}

// AuditWrites records what the caller has done to files of the folder.
func (f *Folder) AuditWrites(action string, paths ...string) {
	for _, path := range paths {
		f.pool.auditFiles(place{owner: f.owner}, []warmbox.FileChange{{Path: path, Change: action}}, true)
	}
}

// openOwn opens a sandbox whose workspace is not the one in which the set-up runs.
func (p *local) openOwn(ctx context.Context, policy cellrunner.Config) (*cellrunner.Sandbox, error) {
	if err := p.useBase(&policy); err != nil {
		return nil, err
	}
	policy.Origin = p.originFor(policy, false)
	return p.openSandbox(ctx, policy)
}

// useBase replaces a policy's set-up command with its results.
func (p *local) useBase(policy *cellrunner.Config) (err error) {
	if policy.Setup != "" {
		policy.Setup = ""
		policy.Base, err = p.base()
	}
	return err
}

// runSetup runs the set-up command unless that has been done, and returns a folder with its results
// that no cell can change.
func (p *local) runSetup(ctx context.Context) (string, error) {
	policy, base := p.config.Sandbox, p.store.SetupDir()
	named := policy.Workspace != "" // the command may need files that are there
	if !named {
		policy.Workspace = base
	}
	policy.Prewarm, policy.Untrusted, policy.Disk = 0, false, 0
	sandbox, err := p.openSandbox(ctx, policy)
	if err != nil {
		return "", err
	}
	p.config.Logger.Info("waiting for the set-up command")
	err = sandbox.AwaitSetup(ctx)
	if err == nil && named {
		err = sandbox.CopyDeps(base)
	}
	return base, errors.Join(err, sandbox.Close())
}
