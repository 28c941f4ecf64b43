package pool

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/internal/hostpath"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// checkPrivate refuses a server whose boxes could reach its own files, or another user's.
func (p *local) checkPrivate() error {
	shown := slices.Clone(p.ceiling.writable)
	for _, mount := range p.config.Sandbox.Mounts {
		shown = append(shown, mount.Source)
	}
	for _, g := range p.ceiling.grants {
		if g.Kind == grant.Read {
			shown = append(shown, g.Value)
		}
	}
	private := p.privatePaths()
	for _, flag := range slices.Sorted(maps.Keys(private)) {
		for _, dir := range shown {
			if hostpath.PassesThrough(private[flag], dir) || hostpath.PassesThrough(dir, private[flag]) {
				return refuse(Invalid, "%s %s overlaps %s, which cells can read; put it somewhere else", flag, private[flag], dir)
			}
		}
	}
	if root := p.config.Sandbox.Workspace; root != "" && p.config.SeveralUsers {
		for _, dir := range shown {
			if !hostpath.SameFile(dir, root) && hostpath.PassesThrough(root, dir) || p.isGranted(root) {
				return refuse(Invalid, "a mount or a grant holds --workspace %s, so users could read each other's files; put it somewhere else", root)
			}
		}
	}
	return nil
}

// isGranted reports whether a mount or a grant is for exactly that folder.
func (p *local) isGranted(dir string) bool {
	isDir := func(path string) bool { return hostpath.SameFile(path, dir) }
	return slices.ContainsFunc(p.config.Sandbox.Mounts, func(m warmbox.Mount) bool { return isDir(m.Source) }) ||
		slices.ContainsFunc(p.ceiling.grants, func(g grant.Grant) bool {
			if g.Kind == grant.Project {
				project, err := grant.FindProject(p.config.Sandbox.GrantDir)
				return err == nil && isDir(project.Dir)
			}
			return g.IsPath() && isDir(g.Value)
		})
}

func (p *local) privatePaths() map[string]string {
	private := map[string]string{"--state-dir": p.config.StateDir}
	maps.Copy(private, p.config.Private)
	maps.DeleteFunc(private, func(_, path string) bool { return path == "" })
	return private
}

// checkUnseen asks a box, since boxes also have the system's folders and the interpreters', with all
// that an editable install leads to.
func (p *local) checkUnseen(ctx context.Context, probe *cellrunner.Sandbox) error {
	flags, argv := map[string]string{}, []string{"sh", "-c", `for path do if [ -e "$path" ]; then printf '%s\0' "$path"; fi; done`, "sh"}
	for flag, path := range p.privatePaths() {
		// A log that is the server's stdout has a name that means another file in a box.
		if real, err := filepath.EvalSymlinks(hostpath.Absolute(path)); err == nil && !strings.HasPrefix(real, "/dev/") {
			flags[real], argv = flag, append(argv, real)
		}
	}
	if len(flags) == 0 {
		return nil
	}
	result, err := probe.Run(ctx, cellrunner.Cell{Argv: argv, SkipFiles: true})
	if err != nil {
		return err
	} else if result.Fault != nil {
		return result.Fault
	}
	if seen, _, found := strings.Cut(result.Stdout, "\x00"); found {
		return refuse(Invalid, "%s %s is among the system's or an interpreter's folders, which cells can read; put it somewhere else", flags[seen], seen)
	}
	return nil
}
