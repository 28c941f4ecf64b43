package plan

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// view is a box's files before the guards. A folder may have several names in it, each of which is
// a mount, so that the guards hold under every one.
type view struct {
	mounts  []Mount // the host's own files; of two at one target, the first counts
	private []Mount // the box's own folders that are on disk
	links   []reaper.Link
	passed  []reaper.Link // the host's links that lead to mounts, which addLinks takes
}

// rebase returns the name that path, which is within from, has below to.
func rebase(path, from, to string) string { return filepath.Join(to, strings.TrimPrefix(path, from)) }

// holder returns the innermost of mounts whose target holds path or is path.
func holder(mounts []Mount, path string) (inner Mount, found bool) {
	for _, m := range mounts {
		if hostfs.Within(path, m.Target) && len(m.Target) > len(inner.Target) {
			inner, found = m, true
		}
	}
	return inner, found
}

// sourceOf returns the host's path behind a path in m.
func (m Mount) sourceOf(path string) string { return rebase(path, m.Target, m.Source) }

// place returns where the box sees a path of the host. That is the same path, unless the name means
// something else in the box.
func (r *Request) place(path string) string {
	if r.Workspace == layout.Workspace && hostfs.Within(path, layout.Workspace) {
		return path
	}
	if m, found := holder(r.Mounts, path); found && m.sourceOf(path) != path || path == reaper.HomeDir {
		return layout.Host + path
	}
	return layout.Aside(path)
}

// chosen returns the workspace, the mounts and the grants, under each of their names.
func (r *Request) chosen() *view {
	v := &view{mounts: []Mount{{Source: r.Workspace, Target: layout.Workspace}}}
	v.addAliases(r)
	realName := ""
	for _, g := range r.Grants {
		v.mounts = append(v.mounts, Mount{Source: g.Path, Target: r.place(g.Path), ReadOnly: g.ReadOnly})
		v.passed = append(v.passed, g.Links...)
		if hostfs.Within(g.Path, r.Workspace) {
			v.mounts = append(v.mounts, Mount{Source: g.Path, Target: rebase(g.Path, r.Workspace, layout.Workspace), ReadOnly: g.ReadOnly})
		}
		if hostfs.Within(r.Workspace, g.Path) {
			realName = r.place(r.Workspace)
		}
		if g.Repository {
			for _, dir := range RepositoryOf(g.Path, r.Writable) {
				v.mounts = append(v.mounts, Mount{Source: dir, Target: r.place(dir), ReadOnly: true})
			}
		}
	}
	for _, m := range r.Mounts {
		if hostfs.Within(m.Target, reaper.HomeDir) {
			m.Target = rebase(m.Target, reaper.HomeDir, r.Home.Path)
		}
		v.mounts = append(v.mounts, m)
		if realName != "" && hostfs.Within(m.Target, layout.Workspace) {
			m.Target = rebase(m.Target, layout.Workspace, realName)
			v.mounts = append(v.mounts, m)
		}
	}
	return v
}

func (v *view) addAliases(r *Request) {
	for _, alias := range r.Aliases {
		v.mounts = append(v.mounts, Mount{Source: r.Workspace, Target: r.place(alias)})
		for _, found := range r.Interpreters {
			for _, dir := range found.Prefixes {
				if dir != alias && hostfs.Within(dir, alias) && isThere(dir) {
					v.mounts = append(v.mounts, Mount{Source: dir, Target: r.place(dir), ReadOnly: true},
						Mount{Source: dir, Target: rebase(dir, alias, layout.Workspace), ReadOnly: true})
				}
			}
		}
	}
}

// addHost adds the read-only mounts that show the system and the interpreters at their own paths.
// It leaves alone what the chosen mounts cover.
func (v *view) addHost(r *Request) {
	var paths []string
	links := lockLinks()
	for _, dir := range systemFolders() {
		if resolved, passed, err := hostfs.Trace(dir); err == nil {
			paths, links = append(paths, resolved), append(links, passed...)
		}
	}
	for _, found := range r.Interpreters {
		paths, links = append(paths, found.Paths...), append(links, found.Links...)
	}
	v.passed = append(links, v.passed...)
	// A cell can put a link anywhere in a folder that it writes. Such a folder is shown whole, so
	// that the box follows those links and the host never does.
	for i, path := range paths {
		for _, dir := range r.Writable {
			if hostfs.Within(path, dir) {
				paths[i], path = dir, dir
			}
		}
	}
	slices.Sort(paths)
	for _, path := range paths {
		_, covered := holder(v.mounts, layout.Aside(path))
		if _, err := os.Lstat(path); err == nil && !covered && !hostfs.Within(path, "/etc") {
			v.mounts = append(v.mounts, Mount{Source: path, Target: layout.Aside(path), ReadOnly: true})
		}
	}
	if r.Network {
		for target, source := range map[string]string{"/etc/resolv.conf": hostfs.RealPath("/etc/resolv.conf"), "/etc/hosts": networkHosts()} {
			if hostfs.IsFile(source) {
				v.mounts = append(v.mounts, Mount{Source: source, Target: target, ReadOnly: true})
			}
		}
	}
}

// siblings returns the mounts that make a mount at /NAME be ../NAME from dir, as it is from /workspace.
func (r *Request) siblings(dir string) []Mount {
	var beside []Mount
	standard := append(layout.SystemDirs(), layout.Workspace, layout.Own, reaper.TmpDir, reaper.HomeDir, "/etc", "/var")
	for _, m := range r.Mounts {
		// A folder at its own path is reached by that, and by the host's relative paths.
		nested := filepath.Dir(m.Target) != "/" && m.Source == m.Target
		if filepath.Dir(dir) != "/" && !nested && !hostfs.WithinAny(m.Target, standard...) {
			m.Target = filepath.Dir(dir) + m.Target
			beside = append(beside, m)
		}
	}
	return beside
}

// addSiblings adds those siblings that have a place, and reports whether all had.
func (v *view) addSiblings(r *Request) bool {
	before, all := slices.Clone(v.mounts), true
	for _, m := range r.siblings(cmp.Or(r.Dir, layout.Workspace)) {
		around, inside := holder(before, m.Target)
		behind := around.sourceOf(m.Target)
		hides := slices.ContainsFunc(before, func(other Mount) bool { return hostfs.Within(other.Target, m.Target) })
		switch {
		case inside && behind == m.Source:
		case hides, hostfs.Within(m.Target, r.Dir):
			all = false
		case !inside, isThere(behind) && hostfs.IsDir(behind) == hostfs.IsDir(m.Source):
			v.mounts = append(v.mounts, m)
		case !around.ReadOnly && isMissing(behind) && isThere(filepath.Dir(behind)) && r.isGrant(around.Source):
			v.mounts = append(v.mounts, m) // whose mount point is made in the granted folder
		default:
			all = false
		}
	}
	return all
}

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return os.IsNotExist(err)
}

func (r *Request) isGrant(path string) bool {
	return slices.ContainsFunc(r.Grants, func(g Grant) bool { return g.Path == path })
}

// StartDir returns the workspace's real path in the box. It returns /workspace if a mount at /NAME
// could not be ../NAME from there, as when the workspace itself is called NAME.
func StartDir(r Request) string {
	r.Dir, r.Home = r.place(r.Workspace), r.Home.orInMemory()
	if len(r.Mounts) == 0 {
		return r.Dir
	}
	r.Grants, r.Network = []Grant{{Path: r.Workspace}}, false
	v := r.chosen()
	if !r.Image {
		v.addHost(&r)
	}
	if !v.addSiblings(&r) {
		return layout.Workspace
	}
	return r.Dir
}

// addLinks adds the private folders, /home/box, and the links that lead to what the box sees.
func (v *view) addLinks(r *Request, private []Private) {
	var needed []string // folders that no link may replace
	for _, folder := range private {
		needed = append(needed, folder.Path)
		if folder.Source != "" {
			v.private = append(v.private, Mount{Source: folder.Source, Target: folder.Path})
		}
	}
	var links []reaper.Link
	for _, link := range slices.Concat(r.Home.Links, v.passed) {
		links = append(links, reaper.Link{Path: r.place(link.Path), To: r.place(link.To)})
		needed = append(needed, filepath.Dir(r.place(link.Path)))
	}
	if r.Home.Path != reaper.HomeDir {
		links = slices.Insert(links, 0, reaper.Link{Path: reaper.HomeDir, To: r.Home.Path})
		needed = append(needed, filepath.Dir(reaper.HomeDir))
	}
	for _, m := range v.mounts {
		needed = append(needed, m.Target)
	}
	done := []string{"/etc"}
	for _, link := range links {
		_, covered := holder(v.mounts, link.Path)
		inPrivate := slices.ContainsFunc(private, func(folder Private) bool { return hostfs.Within(link.Path, folder.Path) })
		switch {
		case covered || hostfs.WithinAny(link.Path, done...):
		case r.Image && !inPrivate, slices.ContainsFunc(needed, func(folder string) bool { return hostfs.Within(folder, link.Path) }):
			v.mirror(r, link)
		default:
			done, v.links = append(done, link.Path), append(v.links, link)
		}
	}
}

// mirror stands in for a link that the box cannot have: in an image's root, or where it needs a
// folder, as when /home leads to /var/home. What is mounted at or below the link's target appears
// at or below the link too.
func (v *view) mirror(r *Request, link reaper.Link) {
	to := r.Home.Path
	if link.Path != reaper.HomeDir {
		to = r.place(hostfs.RealPath(link.To))
	}
	for _, list := range []*[]Mount{&v.mounts, &v.private} {
		for _, m := range *list {
			// A private folder that lies at the link's place stays there.
			if hostfs.Within(m.Target, to) && (m.Target != to || !slices.Contains([]string{reaper.TmpDir, reaper.VarTmpDir}, link.Path)) {
				m.Target = rebase(m.Target, to, link.Path)
				*list = append(*list, m)
			}
		}
	}
	for _, inner := range v.links {
		if hostfs.Within(inner.Path, to) {
			v.links = append(v.links, reaper.Link{Path: rebase(inner.Path, to, link.Path), To: inner.To})
		}
	}
}

// dropRepeats removes the grants' mounts that show what a folder around them shows already, so that
// a file can be renamed from one to the other. A read-only one in a writable folder is left to guards.
func (v *view) dropRepeats(grants []Grant, guarded []string) {
	slices.SortStableFunc(v.mounts, func(a, b Mount) int { return cmp.Compare(a.Target, b.Target) })
	all := slices.CompactFunc(v.mounts, func(a, b Mount) bool { return a.Target == b.Target })
	v.mounts = nil
	for _, m := range all {
		around, inside := holder(all, filepath.Dir(m.Target))
		granted := slices.ContainsFunc(grants, func(g Grant) bool { return g.Path == m.Source && g.ReadOnly == m.ReadOnly })
		closed := around.ReadOnly || slices.ContainsFunc(guarded, func(path string) bool {
			return path != around.Source && hostfs.Within(path, around.Source) && hostfs.Within(filepath.Dir(m.Source), path)
		})
		if !granted || !inside || around.sourceOf(m.Target) != m.Source || closed && !m.ReadOnly {
			v.mounts = append(v.mounts, m)
		}
	}
}
