package plan

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/interpreter"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/join"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/throwaway"
)

// Mount shows the host's file or folder Source at Target in the box.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

// Grant is a file or folder to show at its real path, and through the links that lead to it.
type Grant struct {
	Path     string
	ReadOnly bool
	Links    []reaper.Link
	// Repository also shows, read-only, the history of a git worktree or submodule at Path.
	Repository bool
}

// Request is what one box is to be given. Its host paths are real, and have been checked.
type Request struct {
	Workspace    string
	Layer        *throwaway.Layer // stands in for Workspace, unless it is nil
	Dir          string           // where the command starts: layout.Workspace, or what StartDir returned
	Aliases      []string         // other paths of the host at which to show it
	Grants       []Grant
	Mounts       []Mount
	Home         Home
	Temp         string // the host's folder for /tmp and /var/tmp, as TempDirs names them; "" keeps them in memory
	Interpreters []*interpreter.Interpreter
	Writable     []string // the host's paths that any box of this policy can change
	OwnWorkspace bool     // its repository needs no guard
	Guarded      []string // the host's paths to keep read-only wherever the box could write them
	Hide         []string // the host's files and folders to show as empty
	Image        bool     // an image stands in for the host's system folders
	Network      bool     // the box shares the host's network
	DepsReadOnly bool
}

// Plan is what one box sees, in terms that both engines can build. An engine may add to it.
type Plan struct {
	Mounts   []Bind // a folder comes before what is mounted inside it
	Links    []reaper.Link
	Private  []Private // the home first
	Network  bool
	Memory   int64       // the limit in bytes, which the caller sets
	Writable []string    // as in Request
	Layer    *join.Layer // holds the sources of some mounts, which only the host can add; may be nil

	// Sentries are the guarded paths in writable mounts, whether or not they exist now. Repositories
	// are those that a new box would guard as well, if they had come to exist.
	Sentries, Repositories []Mount

	covered  []reaper.Mount // made first, for one of Mounts to hide
	homeName string
	granted  []string // where the box sees the grants
}

// Bind is a mount whose source has been identified.
type Bind struct {
	reaper.Mount
	isDir bool
}

// New lays out a box from the host's files as they are now.
func New(r Request) (*Plan, error) {
	if _, err := os.Lstat(r.Workspace); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the workspace %s is gone: put a folder back there, or start again with another", r.Workspace)
	}
	r.Home = r.Home.orInMemory()
	r.Grants = slices.DeleteFunc(slices.Clone(r.Grants), func(g Grant) bool { return !isThere(g.Path) })
	guarded, err := r.guarded()
	if err != nil {
		return nil, err
	}
	p := &Plan{Network: r.Network, Writable: r.Writable, Layer: r.Layer.Files(), homeName: r.Home.Name}
	v := r.chosen()
	p.Private = r.private(v.mounts)
	for _, g := range r.Grants {
		p.granted = append(p.granted, r.place(g.Path))
	}
	if !r.Image {
		v.addHost(&r)
	}
	v.addSiblings(&r)
	v.addLinks(&r, p.Private)
	v.dropRepeats(r.Grants, guarded)
	wanted := slices.Concat(v.mounts, guards(v.mounts, guarded), pins(v.mounts, r.Workspace))
	hiding, err := masks(wanted, r.Hide)
	if err != nil {
		return nil, err
	}
	if r.Layer == nil { // what is written to a layer never reaches the host
		p.Sentries = sentries(v.mounts, guarded)
		p.Repositories = sentries(v.mounts, r.repositories())
	}
	for _, m := range slices.Concat(hiding, r.layered(wanted), v.private) {
		if err := p.Add(m); err != nil {
			return nil, err
		}
	}
	p.Links = v.links
	return p, nil
}

// isThere reports whether path is still a file or a folder, with no link on the way. A grant whose
// path has gone must not keep later boxes from starting.
func isThere(path string) bool {
	return hostfs.RealPath(path) == path && (hostfs.IsDir(path) || hostfs.IsFile(path))
}

// guarded returns the host's paths that the box may see but not change.
func (r *Request) guarded() ([]string, error) {
	guarded := slices.Concat(r.Guarded, r.Hide)
	for _, dir := range r.usersFolders() {
		guarded = append(guarded, gitPaths(dir)...)
	}
	for _, found := range r.Interpreters {
		guarded = append(guarded, found.Prefixes...)
	}
	for _, g := range r.Grants {
		if g.ReadOnly {
			guarded = append(guarded, g.Path)
		}
	}
	if !r.DepsReadOnly {
		return guarded, nil
	}
	deps, err := makeDeps(r.workspaceFiles())
	return append(guarded, deps), err
}

// usersFolders returns the workspace and each writable grant, where the host may run git.
func (r *Request) usersFolders() []string {
	dirs := []string{r.Workspace}
	for _, g := range r.Grants {
		if !g.ReadOnly {
			dirs = append(dirs, g.Path)
		}
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return r.OwnWorkspace && dir == r.Workspace })
}

// repositories returns the .git of each of usersFolders.
func (r *Request) repositories() (paths []string) {
	for _, dir := range r.usersFolders() {
		paths = append(paths, filepath.Join(dir, ".git"))
	}
	return paths
}

// Foreign returns the places below /workspace that show something else than the workspace's own files.
func (p *Plan) Foreign(workspace string) (targets []string) {
	for _, m := range p.Mounts {
		if hostfs.Within(m.Target, layout.Workspace) && !hostfs.Within(m.Source, workspace) {
			targets = append(targets, m.Target)
		}
	}
	return targets
}

// Variables returns those that say who the command is and where. dir is where it starts.
func (p *Plan) Variables(dir string) []string {
	name := layout.User().Name
	return []string{"HOME=" + p.homeName, "PWD=" + dir, "USER=" + name, "LOGNAME=" + name}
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
	fd, err := p.openSource(m.Source)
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
func (p *Plan) WireMounts() []reaper.Mount { return slices.Concat(p.covered, Wire(p.Mounts)) }

// Wire returns binds as the reaper takes them.
func Wire(binds []Bind) []reaper.Mount {
	mounts := make([]reaper.Mount, len(binds))
	for i, m := range binds {
		mounts[i] = m.Mount
	}
	return mounts
}
