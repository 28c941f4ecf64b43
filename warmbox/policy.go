package warmbox

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Engine names what makes a box.
type Engine string

// The engines. The empty string means EngineAuto.
const (
	EngineAuto    Engine = "auto" // kern where it is found, else the built-in engine
	EngineKern    Engine = "kern"
	EngineBuiltin Engine = "builtin"
)

const (
	// WorkspacePath is where a box sees its workspace, whatever other name that has.
	WorkspacePath = layout.Workspace // "/workspace"
	// DepsDir is the folder in a workspace that holds installed packages.
	DepsDir = layout.Deps // ".deps"
)

const (
	defaultMemory = 512 << 20
	defaultPids   = 256
	minMemory     = 1 << 20
	maxPids       = 1 << 21
	maxMounts     = 256
	maxEnvEntry   = 128<<10 - 1 // the kernel's limit
)

// ErrPolicy matches the errors for a bad or refused setting, as opposed to a box that cannot start.
var ErrPolicy = access.ErrRefused

var errTooLittleMemory = access.Refusef("the memory limit must be at least 1m; give a size such as 512m")

// Policy is what every box of a Launcher may see and use. Only Workspace is required, and each
// other field relaxes or tunes a safe default.
type Policy struct {
	Engine    Engine
	Image     string // an OCI image to run instead of the host's system folders; needs kern
	Workspace string // an existing host folder
	Mounts    []Mount
	Env       []string // NAME=value
	Hide      []string // host files and sockets that a box must not read, even inside what it is given
	// WillWrite names the folders that AllowPath is about to make writable. A cell may have written them
	// before, so the host runs no program from there. It allows nothing itself.
	WillWrite []string
	// OwnWorkspace says that the host runs nothing from the workspace, so that nothing in it needs a guard.
	OwnWorkspace bool
	// Aliases are paths of the host at which boxes see the workspace too, as a fork sees its copy where
	// its parent saw the original. An interpreter that is installed there stays the host's, read-only.
	Aliases []string

	Network     bool     // share the host's network
	EgressAllow []string // domains to reach, with the names below them, on ports 80 and 443; in place of Network
	Profiles    []string // kern's resource profiles, as KIND:NAME

	// OnRefused hears of each look-up and connection that the host refuses, before the box does.
	// A box decides how often. It is called from any goroutine, and must not block.
	OnRefused func(Refusal)

	Memory        int64   // bytes; 0 means a profile's, or else DefaultMemory
	DefaultMemory int64   // 0 means 512 MiB
	Pids          int     // processes and threads; 0 means 256
	CPUs          float64 // 0 means no cap; needs a cgroup

	// Disk, if set, is Workspace opened, with a limit from SetLimit. A box that grows it past that is
	// stopped as if it had passed Memory.
	Disk *Workspace

	RequireLimits bool // refuse to start unless cgroups enforce the caps
	DepsReadOnly  bool // only a set-up command may write DepsDir

	// RealPaths makes a box look like the user's machine. Its command starts at the workspace's real
	// path, and its home has the path of the user's, but is a private folder that lasts, one for each
	// workspace. Its /tmp and /var/tmp are on disk, and do not count as memory.
	RealPaths bool

	// Layer, if set, must be over Workspace, and takes all writes to it. With RealPaths it also holds the
	// home, and /tmp is in memory, so that a box leaves nothing on disk.
	Layer *Layer

	workspaceLinks []reaper.Link // those on the way to Workspace
	passed         []reaper.Link // as in reach
}

// Mount shows the host's file or folder Source at Target in the box.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

// ParseMount reads SRC:DST, SRC:DST:ro or SRC:DST:rw. SRC may hold colons: DST starts at the last ":/".
func ParseMount(s string) (Mount, error) {
	rest, readOnly := strings.CutSuffix(s, ":ro")
	if !readOnly {
		rest = strings.TrimSuffix(s, ":rw")
	}
	at := strings.LastIndex(rest, ":/")
	if at <= 0 || strings.Contains(rest[at+1:], ":") {
		return Mount{}, access.Refusef("mount %q: write SRC:DST or SRC:DST:ro, where DST is an absolute path in the box", s)
	}
	m := Mount{Source: rest[:at], Target: rest[at+1:], ReadOnly: readOnly}
	if err := checkTarget(m.Target); err != nil {
		return Mount{}, err
	}
	m.Target = filepath.Clean(m.Target)
	return m, nil
}

// CheckSource refuses a path that a box must not be given as a mount or a workspace: the system's
// own folders, a home folder, credentials, sockets, what the host will run, and any folder that
// holds one of these. Links are resolved first. The error matches ErrPolicy.
func CheckSource(path string) error {
	_, _, err := access.ResolveSource(path)
	return err
}

func checkTarget(target string) error {
	if !filepath.IsAbs(target) || parse.HasControl(target) || slices.Contains(strings.Split(target, "/"), "..") {
		return access.Refusef("mount target %q must be an absolute path, with no \"..\" or control character", target)
	}
	clean := filepath.Clean(target)
	taken := hostfs.WithinAny(clean, "/proc", "/sys", "/dev", layout.Own)
	for _, dir := range append(layout.SystemDirs(), WorkspacePath, "/etc", reaper.TmpDir, reaper.HomeDir) {
		taken = taken || hostfs.Within(dir, clean)
	}
	if taken {
		return access.Refusef("mount target %s would hide part of the box itself; choose another, such as /data", target)
	}
	return nil
}

// settle checks p, and makes its paths real. It copies the lists, which stay the caller's.
func (p *Policy) settle() error {
	p.Engine = cmp.Or(p.Engine, EngineAuto)
	p.Pids = cmp.Or(p.Pids, defaultPids)
	p.DefaultMemory = cmp.Or(p.DefaultMemory, defaultMemory)
	p.Mounts, p.Env, p.Aliases = slices.Clone(p.Mounts), slices.Clone(p.Env), slices.Clone(p.Aliases)
	p.Hide, p.WillWrite = convert(p.Hide, hostfs.RealPath), convert(p.WillWrite, hostfs.RealPath)
	p.Profiles, p.EgressAllow = slices.Clone(p.Profiles), slices.Clone(p.EgressAllow)
	return cmp.Or(p.checkNames(), p.checkLimits(), checkEnv(p.Env), p.settleWorkspace(), p.settleMounts())
}

func (p *Policy) checkNames() error {
	if p.Engine != EngineAuto && p.Engine != EngineKern && p.Engine != EngineBuiltin {
		return access.Refusef("unknown engine %q: choose auto, kern or builtin", p.Engine)
	}
	if p.Image != "" && (!parse.IsToken(p.Image, "._-/:@") || strings.Contains(p.Image, "..")) {
		return access.Refusef("image %q is not a reference such as python:3.12-slim", p.Image)
	}
	for _, profile := range p.Profiles {
		kind, name, _ := strings.Cut(profile, ":")
		if kind != "vcpu" && kind != "vdisk" && kind != "vgpio" || !parse.IsToken(name, "._-") {
			return access.Refusef("profile %q must be vcpu:NAME, vdisk:NAME or vgpio:NAME", profile)
		}
	}
	for _, domain := range p.EgressAllow {
		if !parse.IsToken(domain, ".-") || strings.Contains(domain, "..") {
			return access.Refusef("egress entry %q must be one domain such as example.org, with no scheme, port or wildcard", domain)
		}
	}
	if p.Network && len(p.EgressAllow) > 0 {
		return access.Refusef("--network opens the whole network and --egress-allow a part of it: give one of them")
	}
	return nil
}

func (p *Policy) checkLimits() error {
	switch {
	case p.Memory != 0 && p.Memory < minMemory, p.DefaultMemory < minMemory:
		return errTooLittleMemory
	case p.Pids < 0 || p.Pids > maxPids:
		return access.Refusef("the pids limit must be from 1 to %d, not %d", maxPids, p.Pids)
	case p.CPUs != 0 && p.CPUs < 0.01, math.IsNaN(p.CPUs), math.IsInf(p.CPUs, 0):
		return access.Refusef("the cpus limit must be a number of cores from 0.01, not %v", p.CPUs)
	}
	return nil
}

// checkEnv never quotes a value, which may be a secret.
func checkEnv(env []string) error {
	for i, entry := range env {
		name, _, found := strings.Cut(entry, "=")
		switch {
		case !found || name == "" || name[0] >= '0' && name[0] <= '9' || !parse.IsToken("x"+name, "_"):
			return access.Refusef("environment entry %d must be NAME=value, with a name of letters, digits and underscores", i+1)
		case strings.ContainsRune(entry, 0):
			return access.Refusef("environment variable %s holds a NUL byte", name)
		case len(entry) > maxEnvEntry:
			return access.Refusef("environment variable %s is over 128 KiB; put the value in a file", name)
		}
	}
	return nil
}

func (p *Policy) settleWorkspace() error {
	if p.Workspace == "" {
		return access.Refusef("a box needs a workspace folder")
	}
	resolve := access.ResolveSource
	if p.OwnWorkspace {
		resolve = access.ResolveOwn
	}
	dir, links, err := resolve(p.Workspace)
	if err != nil {
		return fmt.Errorf("workspace: %w", err)
	}
	if !hostfs.IsDir(dir) {
		return access.Refusef("workspace %s is not a folder", p.Workspace)
	}
	if p.Layer != nil && p.Layer.dir != dir {
		return access.Refusef("the layer is over %s, and not over the workspace %s", p.Layer.dir, dir)
	}
	p.Workspace, p.workspaceLinks = dir, links
	return nil
}

func (p *Policy) settleMounts() error {
	if len(p.Mounts) > maxMounts {
		return access.Refusef("%d mounts are more than the limit of %d; mount a folder that holds them", len(p.Mounts), maxMounts)
	}
	var passed []reaper.Link
	for i, m := range p.Mounts {
		if err := checkTarget(m.Target); err != nil {
			return err
		}
		source, links, err := access.ResolveMount(m.Source, m.ReadOnly)
		if err != nil {
			return fmt.Errorf("mount: %w", err)
		}
		target := filepath.Clean(m.Target)
		if slices.ContainsFunc(p.Mounts[:i], func(other Mount) bool { return other.Target == target }) {
			return access.Refusef("two mounts have the target %s", target)
		}
		p.Mounts[i] = Mount{Source: source, Target: target, ReadOnly: m.ReadOnly}
		passed = append(passed, leadingTo(source, links)...)
	}
	if err := checkLinks(passed, p.writable()...); err != nil {
		return fmt.Errorf("mount: %w", err)
	}
	p.passed = append(passed, leadingTo(p.Workspace, p.workspaceLinks)...)
	return nil
}

// writable returns the host paths that a box can change with no grant.
func (p *Policy) writable() []string {
	paths := []string{p.Workspace}
	for _, m := range p.Mounts {
		if !m.ReadOnly {
			paths = append(paths, m.Source)
		}
	}
	return paths
}

// keepsFonts reports whether the host caches matplotlib's list of fonts. A lasting home keeps the list
// itself, and nothing that a box wrote may outlast a layer.
func (p *Policy) keepsFonts() bool { return !p.RealPaths && p.Layer == nil }
