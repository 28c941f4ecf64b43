package cellrunner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// baseDeps is where boxes see the packages of Config.Base. The shim's installer knows it too.
const baseDeps = "/.kern-setup"

// AwaitSetup waits for Config.Setup. It returns a *Fault if that fails.
func (sb *Sandbox) AwaitSetup(ctx context.Context) error { return sb.awaitSetup(ctx, nil) }

// CopyDeps makes an existing folder a Config.Base that has the workspace's packages and nothing else.
func (sb *Sandbox) CopyDeps(base string) error {
	if err := errors.Join(hostdirs.RemoveAll(base), os.Mkdir(base, 0o700)); err != nil {
		return err
	}
	workspace, err := os.OpenRoot(sb.cfg.Workspace)
	if err != nil {
		return err
	}
	defer workspace.Close()
	to, err := os.OpenRoot(base)
	if err != nil {
		return err
	}
	defer to.Close()
	return copyNew(to, workspace, warmbox.DepsDir, "")
}

// useBase gives the workspace a link to each of the base's packages, so that a cell can add its own
// beside them. A workspace with no .deps yet also gets a copy of the base's other files.
func (sb *Sandbox) useBase() error {
	if sb.cfg.Base == "" {
		return nil
	}
	base, err := os.OpenRoot(sb.cfg.Base)
	if err != nil {
		return err
	}
	defer base.Close()
	workspace, err := os.OpenRoot(sb.cfg.Workspace)
	if err != nil {
		return err
	}
	defer workspace.Close()
	if _, err := workspace.Lstat(warmbox.DepsDir); errors.Is(err, fs.ErrNotExist) {
		if err := copyNew(workspace, base, ".", warmbox.DepsDir); err != nil {
			return fmt.Errorf("copying the set-up's files: %w", err)
		}
	}
	if info, err := base.Lstat(warmbox.DepsDir); err != nil || !info.IsDir() {
		return nil
	}
	mount := warmbox.Mount{Source: filepath.Join(sb.cfg.Base, warmbox.DepsDir), Target: baseDeps, ReadOnly: true}
	sb.cfg.Mounts = append(slices.Clip(sb.cfg.Mounts), mount)
	if err := linkDeps(workspace, base, "."); err != nil {
		return fmt.Errorf("reading the set-up's packages: %w", err)
	}
	return nil
}

// linkDeps fails only if the base cannot be read. Where a cell has put something in the way, its own
// sandbox goes without, and must still start.
func linkDeps(workspace, base *os.Root, dir string) error {
	inDeps := path.Join(warmbox.DepsDir, dir)
	_ = workspace.Mkdir(inDeps, 0o755)
	if info, err := workspace.Lstat(inDeps); err != nil || !info.IsDir() {
		return nil
	}
	own, _ := readDir(workspace, inDeps) // a cell may have closed it
	for _, entry := range own {          // the links of an earlier set-up
		name := path.Join(inDeps, entry.Name())
		target, _ := workspace.Readlink(name)
		if _, err := base.Lstat(name); err != nil && strings.HasPrefix(target, baseDeps+"/") {
			_ = workspace.Remove(name)
		}
	}
	offered, err := readDir(base, inDeps)
	for _, entry := range offered {
		name := path.Join(dir, entry.Name())
		if entry.IsDir() && holdsPackages(name) {
			err = errors.Join(err, linkDeps(workspace, base, name))
		} else if isRecord := !entry.IsDir() && entry.Name()[0] == '.'; !isRecord && !isReplaced(own, name) {
			_ = workspace.Symlink(path.Join(baseDeps, name), path.Join(warmbox.DepsDir, name))
		}
	}
	return err
}

// holdsPackages reports whether installers add to that folder of .deps.
func holdsPackages(name string) bool {
	parent, last := path.Split(name)
	return name == "bin" || name == "node_modules" || parent == "node_modules/" && (last == ".bin" || last[0] == '@')
}

// isReplaced reports whether name is the record of a Python package of which own has another version.
func isReplaced(own []fs.DirEntry, name string) bool {
	project, _, _ := strings.Cut(name, "-")
	return strings.HasSuffix(name, ".dist-info") && slices.ContainsFunc(own, func(entry fs.DirEntry) bool {
		return entry.IsDir() && strings.HasPrefix(entry.Name(), project+"-") && strings.HasSuffix(entry.Name(), ".dist-info")
	})
}
