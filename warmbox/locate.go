package warmbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Sight says what a box sees of a place.
type Sight int

// The sights.
const (
	Shown     Sight = iota // what the box finds there is all that there is
	ReadOnly               // shown by a grant that does not allow writing
	Guarded                // shown, and kept read-only whatever is granted
	Hidden                 // not shown, and a grant could show it
	Sensitive              // not shown, and no grant can
)

// Place is what a path that a box used would mean on the host.
type Place struct {
	Sight Sight
	Path  string
	// Within is the read-only folder that holds Path, for ReadOnly and Guarded.
	Within string
	// Renamed says that the box's path would not lead to Path even if that were granted.
	Renamed bool
	// Nearby says that Path shares a folder below /tmp with the workspace.
	Nearby bool
}

// maxLinks bounds the links that Locate follows.
const maxLinks = 16

// Locate says what boxes see of a path, which starts from dir if it is relative. An empty dir is where
// commands start. Locate looks only at files that boxes can see, so its answer does not tell what else exists.
func (l *Launcher) Locate(dir, path string) Place {
	now := l.paths.current()
	place := l.hostName(cmp.Or(dir, l.dir), path)
	if place.Path == "" {
		return Place{}
	}
	shown := append([]plan.Grant{{Path: now.workspace}}, now.grants...)
	for range maxLinks {
		next := followLink(place.Path, shown)
		if next == place.Path {
			break
		}
		place.Path = next
	}
	place.Nearby = topOfTmp(place.Path) == topOfTmp(now.workspace)

	holder, granted := innermost(shown, place.Path)
	guard := slices.IndexFunc(now.guarded, func(dir string) bool { return hostfs.Within(place.Path, dir) && now.shows(dir, shown) })
	own := append(layout.SystemDirs(), "/proc", "/dev", "/sys", layout.Own, layout.Workspace)
	switch {
	case guard >= 0:
		place.Sight, place.Within = Guarded, now.guarded[guard]
	case granted && holder.ReadOnly:
		place.Sight, place.Within = ReadOnly, holder.Path
	case granted, hostfs.WithinAny(place.Path, own...), l.isMounted(place.Path):
	case access.SensitivePlaces().ObjectionByName(place.Path) != "":
		place.Sight = Sensitive
	default:
		place.Sight = Hidden
	}
	return place
}

// shows reports whether boxes see a guarded path. A cell's .git file can name any other, which is guarded
// only if it exists.
func (r *reach) shows(guarded string, shown []plan.Grant) bool {
	return slices.Contains(r.programs, guarded) || slices.ContainsFunc(shown, func(g plan.Grant) bool {
		return hostfs.Within(guarded, g.Path) || g.Repository && hostfs.WithinAny(guarded, plan.RepositoryOf(g.Path, r.writable)...)
	})
}

// hostName returns the zero Place for a path that means nothing on the host.
func (l *Launcher) hostName(dir, path string) Place {
	home, now := plan.UserHome("", nil).Name, l.paths.current()
	if path == "~" || strings.HasPrefix(path, "~/") {
		path = reaper.HomeDir + path[1:]
	}
	inBox := filepath.Clean(path)
	if !filepath.IsAbs(path) {
		inBox = filepath.Join(dir, path)
	}
	rebase := func(path, from, to string) string { return filepath.Join(to, strings.TrimPrefix(path, from)) }
	switch {
	case !filepath.IsAbs(inBox) || l.isMounted(inBox):
		return Place{}
	case hostfs.Within(inBox, layout.Workspace):
		return Place{Path: rebase(inBox, layout.Workspace, now.workspace)}
	case !filepath.IsAbs(path) && hostfs.Within(dir, layout.Workspace):
		if len(now.grants) == 0 || now.grants[0].Path != now.workspace {
			return Place{} // nothing lies beside a temporary workspace
		}
		return Place{Path: filepath.Join(rebase(dir, layout.Workspace, now.workspace), path), Renamed: true}
	case hostfs.Within(inBox, reaper.HomeDir) && home != "":
		return Place{Path: rebase(inBox, reaper.HomeDir, home), Renamed: !l.policy.RealPaths}
	}
	return Place{Path: inBox}
}

func (l *Launcher) isMounted(path string) bool {
	return slices.ContainsFunc(l.policy.Mounts, func(m Mount) bool { return hostfs.Within(path, m.Target) })
}

func innermost(grants []plan.Grant, path string) (inner plan.Grant, found bool) {
	for _, g := range grants {
		if hostfs.Within(path, g.Path) && len(g.Path) > len(inner.Path) {
			inner, found = g, true
		}
	}
	return inner, found
}

// followLink replaces the first link in path that boxes can see, if there is one.
func followLink(path string, shown []plan.Grant) string {
	for _, g := range shown {
		for _, link := range g.Links {
			if hostfs.Within(path, link.Path) {
				return linkTarget(link.Path, link.To, strings.TrimPrefix(path, link.Path))
			}
		}
	}
	holder, found := innermost(shown, path)
	if !found {
		return path
	}
	root, err := os.OpenRoot(holder.Path) // so that no link that a cell swaps in leads out
	if err != nil {
		return path
	}
	defer root.Close()
	name := ""
	for element := range strings.SplitSeq(strings.TrimPrefix(path, holder.Path+"/"), "/") {
		name = filepath.Join(name, element)
		if to, err := root.Readlink(name); err == nil {
			link := filepath.Join(holder.Path, name)
			return linkTarget(link, to, strings.TrimPrefix(path, link))
		}
	}
	return path
}

func linkTarget(link, to, rest string) string {
	if filepath.IsAbs(to) {
		return filepath.Join(to, rest)
	}
	return filepath.Join(filepath.Dir(link), to, rest)
}

func topOfTmp(path string) string {
	top, _, _ := strings.Cut(strings.TrimPrefix(path, reaper.TmpDir+"/"), "/")
	return top
}
