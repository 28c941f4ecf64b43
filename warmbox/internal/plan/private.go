package plan

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/private"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Private is a folder of the box's own. Source is the host's folder behind it, or "" for memory.
type Private struct{ Path, Source string }

// Home is where a box has its home. The zero value is /home/box, in memory.
type Home struct {
	Private
	Name  string        // the value of HOME
	Links []reaper.Link // those that lead from Name to Path
}

func (h Home) orInMemory() Home {
	h.Path, h.Name = cmp.Or(h.Path, reaper.HomeDir), cmp.Or(h.Name, reaper.HomeDir)
	return h
}

// UserHome shows source at the path of the user's home, or at /home/box if that path is needed for
// something else.
func UserHome(source string, mounts []Mount) Home {
	name := cmp.Or(os.Getenv("HOME"), hostfs.AccountHome(strconv.Itoa(os.Geteuid())))
	h := Home{Private: Private{Source: source}}
	if !filepath.IsAbs(name) || parse.HasControl(name) || strings.Contains(name, ":") {
		return h
	}
	name = filepath.Clean(name)
	path, links, err := hostfs.Trace(name)
	if err != nil {
		path, links = name, nil
	}
	taken := append(layout.SystemDirs(), "/etc", "/proc", "/sys", "/dev", layout.Workspace, layout.Own, reaper.HomeDir)
	for _, m := range mounts {
		taken = append(taken, m.Target)
	}
	for _, place := range []string{name, path} {
		holds := func(dir string) bool { return hostfs.Within(dir, place) }
		if hostfs.WithinAny(place, taken...) || slices.ContainsFunc([]string{reaper.TmpDir, reaper.VarTmpDir, reaper.HomeDir}, holds) {
			return h
		}
	}
	h.Name, h.Path, h.Links = name, path, links
	return h
}

// TempDirs returns the folders that Request.Temp must hold, for /tmp and /var/tmp.
func TempDirs(temp string) []string {
	return []string{hostfs.Under(temp, "tmp"), hostfs.Under(temp, "var-tmp")}
}

// private lists the box's own folders. A mount may take the place of /var/tmp.
func (r *Request) private(chosen []Mount) []Private {
	temp := TempDirs(r.Temp)
	folders := []Private{r.Home.Private, {Path: reaper.ShmDir}, {reaper.TmpDir, temp[0]}}
	if _, taken := holder(chosen, reaper.VarTmpDir); !taken {
		folders = append(folders, Private{reaper.VarTmpDir, temp[1]})
	}
	return folders
}

// FolderSize is how much each folder in memory holds under a memory limit. Filling one gives "no space
// left" before it gives an out-of-memory fault.
func FolderSize(memory int64) int64 { return memory / 2 }

// InMemory returns the paths of the private folders that are in memory.
func (p *Plan) InMemory() []string {
	var paths []string
	for _, folder := range p.Private {
		if folder.Source == "" {
			paths = append(paths, folder.Path)
		}
	}
	return paths
}

// privateAround returns the private folder that path lies directly in, with no mount between them,
// and its name there.
func (p *Plan) privateAround(path string) (folder Private, name string, found bool) {
	var folders []Mount
	for _, inMemory := range p.InMemory() {
		folders = append(folders, Mount{Target: inMemory})
	}
	for _, m := range p.Mounts {
		folders = append(folders, Mount{Source: m.Source, Target: m.Target})
	}
	around, inside := holder(folders, filepath.Dir(path))
	if !inside || !slices.ContainsFunc(p.Private, func(own Private) bool { return own.Source == around.Source }) {
		return Private{}, "", false
	}
	return Private{Path: around.Target, Source: around.Source}, strings.TrimPrefix(path, around.Target+"/"), true
}

// Placeholders returns what the host must make in the private folders that are on disk, by each
// folder's source, before mounts and links can be there. It also returns the links that are left.
func (p *Plan) Placeholders(mounts []Bind, links []reaper.Link) (map[string][]private.Placeholder, []reaper.Link) {
	wanted := map[string][]private.Placeholder{}
	for _, m := range mounts {
		if folder, name, found := p.privateAround(m.Target); found && folder.Source != "" {
			wanted[folder.Source] = append(wanted[folder.Source], private.Placeholder{Name: name, IsDir: m.isDir})
		}
	}
	var left []reaper.Link
	for _, link := range links {
		if folder, name, found := p.privateAround(link.Path); found && folder.Source != "" {
			wanted[folder.Source] = append(wanted[folder.Source], private.Placeholder{Name: name, LinkTo: link.To})
		} else {
			left = append(left, link)
		}
	}
	return wanted, left
}

// Lookalikes returns the outermost folders of the box's own that lead to the workspace or a grant.
// They have the paths of folders of the host, and none of their content.
func (p *Plan) Lookalikes() []string {
	var dirs []string
	for _, path := range p.granted {
		folder, name, found := p.privateAround(path)
		if top, _, nested := strings.Cut(name, "/"); found && nested && !slices.Contains(dirs, folder.Path+"/"+top) {
			dirs = append(dirs, folder.Path+"/"+top)
		}
	}
	// A home under /tmp has such folders above it too.
	if folder, name, found := p.privateAround(p.Private[0].Path); found {
		if top, _, nested := strings.Cut(name, "/"); nested && !slices.Contains(dirs, folder.Path+"/"+top) {
			dirs = append(dirs, folder.Path+"/"+top)
		}
	}
	return dirs
}
