// Package plan decides what a box sees: its mounts and links, what stays read-only inside writable
// folders, its /etc and its variables. It starts nothing; package engine builds a box from a Plan.
package plan

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/interpreter"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Mount shows the host's file or folder Source at Target in the box.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

// Request is what one box is to be given. Its host paths are real, and have been checked.
type Request struct {
	Workspace    string
	Mounts       []Mount
	Interpreters []*interpreter.Interpreter
	Writable     []string // the host's paths that any box of this policy can change
	Guarded      []string // the host's paths to keep read-only wherever the box could write them
	Hide         []string // the host's files to replace with /dev/null
	Image        bool     // an image stands in for the host's system folders
	Network      bool     // the box shares the host's network
	DepsReadOnly bool
}

// Plan is what one box sees, in terms that both engines can build. An engine may add to it.
type Plan struct {
	Mounts   []Bind // a folder comes before what is mounted inside it
	Links    []reaper.Link
	Network  bool
	Writable []string // as in Request

	covered []reaper.Mount // made first, for one of Mounts to hide
}

// Bind is a mount whose source has been identified.
type Bind struct {
	reaper.Mount
	isDir bool
}

// New lays out a box from the host's files as they are now.
func New(r Request) (*Plan, error) {
	p := &Plan{Network: r.Network, Writable: r.Writable}
	wanted := append([]Mount{{Source: r.Workspace, Target: layout.Workspace}}, r.Mounts...)
	guarded := slices.Concat(gitPaths(r.Workspace), r.Guarded, r.Hide)
	for _, found := range r.Interpreters {
		guarded = append(guarded, found.Prefixes...)
	}
	if r.DepsReadOnly {
		deps, err := makeDeps(r.Workspace)
		if err != nil {
			return nil, err
		}
		guarded = append(guarded, deps)
	}
	wanted = append(wanted, guards(wanted, guarded)...)
	if !r.Image {
		wanted = append(wanted, p.hostView(r.Interpreters, wanted)...)
	}
	for _, m := range append(masks(wanted, r.Hide), wanted...) {
		if err := p.Add(m); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Add records which file the source is now. Of two mounts at one target, the first stays.
func (p *Plan) Add(m Mount) error {
	at, taken := slices.BinarySearchFunc(p.Mounts, m.Target, func(have Bind, target string) int {
		return cmp.Compare(have.Target, target)
	})
	if taken {
		return nil
	}
	var st unix.Stat_t
	fd, err := reaper.OpenPath(m.Source)
	if err == nil {
		err = errors.Join(unix.Fstat(fd, &st), unix.Close(fd))
	}
	switch {
	case errors.Is(err, unix.ELOOP):
		return fmt.Errorf("cannot mount %s: part of that path has been replaced by a link", m.Source)
	case errors.Is(err, unix.ENOSYS):
		return errors.New("this kernel has no openat2: a box needs Linux 5.10 or later")
	case err != nil:
		return fmt.Errorf("cannot mount %s: %w", m.Source, err)
	}
	p.Mounts = slices.Insert(p.Mounts, at, Bind{
		Mount: reaper.Mount{Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly, Device: st.Dev, Inode: st.Ino},
		isDir: st.Mode&unix.S_IFMT == unix.S_IFDIR,
	})
	return nil
}

// AddDevices binds the harmless devices read-only. They can still be written, but a box started
// by root cannot change the mode of the host's own nodes.
func (p *Plan) AddDevices() error {
	for _, name := range []string{"null", "zero", "full", "random", "urandom"} {
		if err := p.Add(Mount{Source: "/dev/" + name, Target: "/dev/" + name, ReadOnly: true}); err != nil {
			return err
		}
	}
	return nil
}

// hostView returns the read-only mounts that show the system and the interpreters at their own
// paths, and adds the links that lead to them. It leaves alone what the chosen mounts cover.
func (p *Plan) hostView(interpreters []*interpreter.Interpreter, chosen []Mount) []Mount {
	var paths []string
	links := lockLinks()
	for _, dir := range systemFolders() {
		if resolved, passed, err := hostfs.Trace(dir); err == nil {
			paths, links = append(paths, resolved), append(links, passed...)
		}
	}
	for _, found := range interpreters {
		paths, links = append(paths, found.Paths...), append(links, found.Links...)
	}
	// A cell can put a link anywhere in a folder that it writes. Such a folder is shown whole, so
	// that the box follows those links and the host never does.
	for i, path := range paths {
		for _, dir := range p.Writable {
			if hostfs.Within(path, dir) {
				paths[i], path = dir, dir
			}
		}
	}
	slices.Sort(paths)
	covered := []string{"/etc"}
	for _, m := range chosen {
		covered = append(covered, m.Target)
	}
	var mounts []Mount
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil && !hostfs.WithinAny(layout.Aside(path), covered...) {
			covered = append(covered, layout.Aside(path))
			mounts = append(mounts, Mount{Source: path, Target: layout.Aside(path), ReadOnly: true})
		}
	}
	needed := append(slices.Clone(covered), reaper.TmpDir, reaper.HomeDir)
	for _, link := range links {
		link = reaper.Link{Path: layout.Aside(link.Path), To: layout.Aside(link.To)}
		switch {
		case hostfs.WithinAny(link.Path, covered...):
		case slices.ContainsFunc(needed, func(folder string) bool { return hostfs.Within(folder, link.Path) }):
			mounts = append(mounts, mirror(link, mounts)...)
		default:
			covered, p.Links = append(covered, link.Path), append(p.Links, link)
		}
	}
	if p.Network {
		for target, source := range map[string]string{"/etc/resolv.conf": hostfs.RealPath("/etc/resolv.conf"), "/etc/hosts": networkHosts()} {
			if hostfs.IsFile(source) {
				mounts = append(mounts, Mount{Source: source, Target: target, ReadOnly: true})
			}
		}
	}
	return mounts
}

// mirror stands in for a link that the box cannot have because it needs a folder there, as where
// /home leads to /var/home. What is mounted below the link's target appears below the link too.
func mirror(link reaper.Link, mounts []Mount) []Mount {
	var again []Mount
	to := hostfs.RealPath(link.Path)
	for _, m := range mounts {
		if m.Target != to && hostfs.Within(m.Target, to) {
			m.Target = link.Path + strings.TrimPrefix(m.Target, to)
			again = append(again, m)
		}
	}
	return again
}

// makeDeps makes sure that there is a folder to hold read-only, or a cell could make its own.
func makeDeps(workspace string) (string, error) {
	deps := filepath.Join(workspace, layout.Deps)
	if err := os.Mkdir(deps, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("--deps-readonly: %w", err)
	}
	if info, err := os.Lstat(deps); err != nil || !info.IsDir() {
		return "", fmt.Errorf("--deps-readonly: %s is a link or a file, not a folder; remove it", deps)
	}
	return deps, nil
}

// WireMounts returns the mounts as the reaper takes them.
func (p *Plan) WireMounts() []reaper.Mount {
	mounts := slices.Clone(p.covered)
	for _, m := range p.Mounts {
		mounts = append(mounts, m.Mount)
	}
	return mounts
}
