package warmbox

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

	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// plan is what one box sees, in terms that both engines can build.
type plan struct {
	policy    *Policy
	network   bool
	mounts    []mount // a folder comes before what is mounted inside it
	links     []reaper.Link
	skeletons *skeletons
}

type mount struct {
	reaper.Mount
	isDir bool
}

// systemDirs are the host's folders of programs and libraries. Most are links into the first.
func systemDirs() []string {
	return []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}
}

func (l *Launcher) plan(c *Command) (*plan, error) {
	policy := &l.policy
	p := &plan{policy: policy, skeletons: &l.skeletons, network: policy.Network || c.Setup && len(policy.EgressAllow) == 0}
	wanted := append([]Mount{{Source: policy.Workspace, Target: WorkspacePath}}, policy.Mounts...)
	for _, m := range c.Mounts {
		wanted = append(wanted, Mount{Source: realPath(m.Source), Target: filepath.Clean(m.Target), ReadOnly: m.ReadOnly})
	}
	guarded := append(gitPaths(policy.Workspace), l.guarded...)
	guarded = append(guarded, policy.Hide...)
	for _, interpreter := range c.Interpreters {
		guarded = append(guarded, interpreter.prefixes...)
	}
	if policy.DepsReadOnly && !c.Setup {
		deps, err := makeDeps(policy.Workspace)
		if err != nil {
			return nil, err
		}
		guarded = append(guarded, deps)
	}
	wanted = append(wanted, guards(wanted, guarded)...)
	if policy.Image == "" {
		wanted = append(wanted, p.hostView(c.Interpreters, wanted)...)
	}
	for _, m := range append(masks(wanted, policy.Hide), wanted...) {
		if err := p.add(m); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// skeleton returns the root that kern starts from. The built-in engine takes its /etc.
func (p *plan) skeleton() (string, error) { return p.skeletons.get(p.mounts, relocateLinks(p.links)) }

// add records which file the source is now. Of two mounts at one target, the first stays.
func (p *plan) add(m Mount) error {
	at, taken := slices.BinarySearchFunc(p.mounts, m.Target, func(have mount, target string) int {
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
	p.mounts = slices.Insert(p.mounts, at, mount{
		Mount: reaper.Mount{Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly, Device: st.Dev, Inode: st.Ino},
		isDir: st.Mode&unix.S_IFMT == unix.S_IFDIR,
	})
	return nil
}

// addDevices binds the harmless devices read-only. They can still be written, but a box started
// by root cannot change the mode of the host's own nodes.
func (p *plan) addDevices() error {
	for _, name := range []string{"null", "zero", "full", "random", "urandom"} {
		if err := p.add(Mount{Source: "/dev/" + name, Target: "/dev/" + name, ReadOnly: true}); err != nil {
			return err
		}
	}
	return nil
}

// hostView returns the read-only mounts that show the system and the interpreters at their own
// paths, and adds the links that lead to them. It leaves alone what the chosen mounts cover.
func (p *plan) hostView(interpreters []*Interpreter, chosen []Mount) []Mount {
	var paths []string
	var links []reaper.Link
	for _, dir := range append(systemDirs(), "/nix/store") {
		if resolved, passed, err := trace(dir); err == nil {
			paths, links = append(paths, resolved), append(links, passed...)
		}
	}
	for _, interpreter := range interpreters {
		paths, links = append(paths, interpreter.paths...), append(links, interpreter.links...)
	}
	// A cell can put a link anywhere in a folder that it writes. Such a folder is shown whole, so
	// that the box follows those links and the host never does.
	for i, path := range paths {
		for _, dir := range p.policy.writable() {
			if within(path, dir) {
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
		if _, err := os.Lstat(path); err == nil && !withinAny(aside(path), covered...) {
			covered = append(covered, aside(path))
			mounts = append(mounts, Mount{Source: path, Target: aside(path), ReadOnly: true})
		}
	}
	needed := append(slices.Clone(covered), reaper.TmpDir, reaper.HomeDir)
	for _, link := range links {
		link = reaper.Link{Path: aside(link.Path), To: aside(link.To)}
		switch {
		case withinAny(link.Path, covered...):
		case slices.ContainsFunc(needed, func(folder string) bool { return within(folder, link.Path) }):
			mounts = append(mounts, mirror(link, mounts)...)
		default:
			covered, p.links = append(covered, link.Path), append(p.links, link)
		}
	}
	if p.network {
		for target, source := range map[string]string{"/etc/resolv.conf": realPath("/etc/resolv.conf"), "/etc/hosts": networkHosts()} {
			if isFile(source) {
				mounts = append(mounts, Mount{Source: source, Target: target, ReadOnly: true})
			}
		}
	}
	return mounts
}

// aside returns where a box sees a host path. That is the same path, unless the host has a
// /workspace of its own.
func aside(path string) string {
	if within(path, WorkspacePath) {
		return ownDir + "/host" + path
	}
	return path
}

// mirror stands in for a link that the box cannot have because it needs a folder there, as where
// /home leads to /var/home. What is mounted below the link's target appears below the link too.
func mirror(link reaper.Link, mounts []Mount) []Mount {
	var again []Mount
	to := realPath(link.Path)
	for _, m := range mounts {
		if m.Target != to && within(m.Target, to) {
			m.Target = link.Path + strings.TrimPrefix(m.Target, to)
			again = append(again, m)
		}
	}
	return again
}

// makeDeps makes sure that there is a folder to hold read-only, or a cell could make its own.
func makeDeps(workspace string) (string, error) {
	deps := filepath.Join(workspace, DepsDir)
	if err := os.Mkdir(deps, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("--deps-readonly: %w", err)
	}
	if info, err := os.Lstat(deps); err != nil || !info.IsDir() {
		return "", fmt.Errorf("--deps-readonly: %s is a link or a file, not a folder; remove it", deps)
	}
	return deps, nil
}

// privateSize is how much each of /tmp, HOME and /dev/shm holds. Filling one gives "no space left"
// before it gives an out-of-memory fault.
func (p *plan) privateSize() int64 { return p.policy.Memory / 2 }

func (p *plan) wireMounts() []reaper.Mount {
	mounts := make([]reaper.Mount, len(p.mounts))
	for i, m := range p.mounts {
		mounts[i] = m.Mount
	}
	return mounts
}
