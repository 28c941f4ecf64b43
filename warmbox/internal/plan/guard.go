package plan

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
)

// gitPaths returns the real paths of dir's .git and, if that is a file, of the folder that it names
// and of the one that has a worktree's hooks. A FIFO or socket is no repository, and kern refuses it.
func gitPaths(dir string) []string {
	git := filepath.Join(dir, ".git")
	if hostfs.IsDir(git) {
		return []string{hostfs.RealPath(git)}
	}
	if !hostfs.IsFile(git) {
		return nil
	}
	paths := []string{hostfs.RealPath(git)}
	follow := func(named string) bool {
		if named == "" {
			return false
		}
		if !filepath.IsAbs(named) {
			named = filepath.Join(dir, named)
		}
		if _, err := os.Stat(named); !hostfs.IsDir(named) && !errors.Is(err, fs.ErrPermission) { // guards takes a closed one whole
			return false
		}
		dir = hostfs.RealPath(named)
		paths = append(paths, dir)
		return true
	}
	if follow(parse.ValueOf(hostfs.ReadStart(git, 4096), "gitdir", ":")) {
		follow(strings.TrimSpace(hostfs.ReadStart(filepath.Join(dir, "commondir"), 4096)))
	}
	return paths
}

// RepositoryOf returns the folder that has the history of a worktree or a submodule at dir. A cell
// may have written dir's .git file, so that folder must lie where no cell writes, and name dir itself.
func RepositoryOf(dir string, writable []string) []string {
	paths := gitPaths(dir)
	if len(paths) < 2 || slices.ContainsFunc(paths[1:], func(path string) bool { return hostfs.WithinAny(path, writable...) }) {
		return nil
	}
	own := paths[1]
	back := strings.TrimSuffix(strings.TrimSpace(hostfs.ReadStart(own+"/gitdir", 4096)), "/.git")
	for line := range strings.Lines(hostfs.ReadStart(own+"/config", 1<<16)) {
		if value, found := strings.CutPrefix(strings.TrimSpace(line), "worktree = "); found && back == "" {
			back = value
		}
	}
	if back != "" && !filepath.IsAbs(back) {
		back = filepath.Join(own, back)
	}
	common := paths[len(paths)-1]
	if back != dir || !hostfs.Within(own, common) || access.SensitivePlaces().Objection(common) != "" {
		return nil
	}
	return []string{common}
}

// guards returns the mounts that make each guarded path read-only inside the writable mounts. The
// folders above it become mount points too: those cannot be renamed, so a cell cannot move the
// path aside and put its own in its place.
func guards(mounts []Mount, guarded []string) []Mount {
	slices.Sort(guarded)
	var extra []Mount
	for _, m := range mounts {
		var done []string
		for _, path := range guarded {
			if m.ReadOnly || path == m.Source || !hostfs.Within(path, m.Source) || hostfs.WithinAny(path, done...) {
				continue
			}
			resolved, _, err := hostfs.Trace(path)
			// A cell may have closed a folder on the way, to open it again in the next box.
			for errors.Is(err, fs.ErrPermission) && filepath.Dir(path) != m.Source {
				path = filepath.Dir(path)
				resolved, _, err = hostfs.Trace(path)
			}
			target := m.Target + strings.TrimPrefix(path, m.Source)
			if err != nil || resolved != path || isCovered(target, m, mounts) {
				continue
			}
			done = append(done, path)
			for at := path; at != m.Source; at, target = filepath.Dir(at), filepath.Dir(target) {
				extra = append(extra, Mount{Source: at, Target: target, ReadOnly: at == path})
			}
		}
	}
	return extra
}

// CanGuard reports whether a mount can make a path of the host read-only.
func CanGuard(path string) bool { return isThere(path) }

// sentries returns each name that a guarded path has inside the writable mounts.
func sentries(mounts []Mount, guarded []string) []Mount {
	var all []Mount
	for _, m := range mounts {
		for _, path := range guarded {
			if m.ReadOnly || path == m.Source || !hostfs.Within(path, m.Source) {
				continue
			}
			sentry := Mount{Source: path, Target: rebase(path, m.Source, m.Target), ReadOnly: true}
			if !isCovered(sentry.Target, m, mounts) && !slices.Contains(all, sentry) {
				all = append(all, sentry)
			}
		}
	}
	return all
}

// pinsDir holds the mounts that pins makes.
const pinsDir = layout.Own + "/pins"

// pins returns the mounts that keep a cell from renaming the workspace, or a folder above it, inside a
// writable mount. A link in its place would choose the workspace of the next start. A folder that is a mount
// point under any name cannot be renamed, so these lie apart, where they split no writable mount.
func pins(mounts []Mount, workspace string) []Mount {
	top := workspace
	for _, m := range mounts {
		if !m.ReadOnly && hostfs.Within(top, m.Source) {
			top = m.Source
		}
	}
	if top == workspace {
		return nil
	}
	var extra []Mount
	for at := workspace; hostfs.Within(at, top); at = filepath.Dir(at) {
		extra = append(extra, Mount{Source: at, Target: pinsDir + at, ReadOnly: true})
	}
	for _, m := range mounts { // what a mount hides stays hidden here
		around, inside := holder(mounts, filepath.Dir(m.Target))
		behind := around.sourceOf(m.Target)
		if inside && behind != m.Source && hostfs.Within(behind, top) && isThere(behind) {
			extra = append(extra, Mount{Source: m.Source, Target: pinsDir + behind, ReadOnly: true})
		}
	}
	return extra
}

// masks returns the mounts that put /dev/null, or an empty folder, wherever mounts would show a hidden path.
func masks(mounts []Mount, hidden []string) ([]Mount, error) {
	var extra []Mount
	for _, path := range hidden {
		info, err := os.Lstat(path)
		if err != nil || info.Mode()&os.ModeSymlink != 0 { // guards has kept a closed folder from being opened
			continue
		}
		blank := os.DevNull
		if info.IsDir() {
			blank, err = hostfs.EmptyFolder()
			if err != nil {
				return nil, fmt.Errorf("cannot hide %s: %w", path, err)
			}
		}
		for _, m := range mounts {
			if target := m.Target + strings.TrimPrefix(path, m.Source); hostfs.Within(path, m.Source) && !isCovered(target, m, mounts) {
				extra = append(extra, Mount{Source: blank, Target: target, ReadOnly: true})
			}
		}
	}
	return extra, nil
}

// isCovered reports whether another mount lies over target, which is a path in m.
func isCovered(target string, m Mount, mounts []Mount) bool {
	return slices.ContainsFunc(mounts, func(other Mount) bool {
		return len(other.Target) > len(m.Target) && hostfs.Within(target, other.Target)
	})
}
