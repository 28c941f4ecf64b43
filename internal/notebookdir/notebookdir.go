// Package notebookdir chooses the workspace for a notebook's folder.
package notebookdir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// Use gives a notebook's boxes real paths, and makes its folder the workspace, unless one was given.
// A folder that no box may see, such as the home folder, gets a lasting workspace of its own instead,
// and the notice says where.
func Use(cfg *cellrunner.Config, dir string) (notice string, err error) {
	cfg.RealPaths = true
	if cfg.Workspace != "" {
		return "", nil
	}
	dir, err = filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if err := warmbox.CheckSource(dir); !errors.Is(err, warmbox.ErrPolicy) {
		cfg.Workspace = dir
		return "", err
	}
	if cfg.Untrusted {
		return dir + " holds sensitive files, so the sandbox does not see it. This notebook starts in an empty folder.", nil
	}
	data, err := hostdirs.Data()
	data = filepath.Join(data, "workspaces")
	if err == nil {
		err = os.MkdirAll(data, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("%s cannot be a workspace, and no other could be made (%w); choose one with --workspace", dir, err)
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	// Users keep files under this name, so it must stay the same in every release.
	sum, base := sha256.Sum256([]byte(dir)), filepath.Base(dir)
	if base == "/" {
		base = "root"
	}
	cfg.Workspace = filepath.Join(data, fmt.Sprintf("%.64s-%x", base, sum[:4]))
	return fmt.Sprintf("%s holds sensitive files, so the sandbox does not see it. This notebook's files are kept in %s. "+
		"To work on files beside the notebook, move it into a folder of its own.", dir, cfg.Workspace), nil
}
