package warmbox

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/filter"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// reaperThreads is added to kern's pids cap, so that the whole cap is the command's.
const reaperThreads = 6

// kernEngine runs the real kern, with the reaper as its command.
type kernEngine struct {
	path    string
	env     []string
	cgroups bool
	self    selfMounts
	tidy    sync.WaitGroup
	points  []string // the host's mount points
}

// findKern returns the real path of kern, or "". It passes over any that a box could have written.
func findKern(writable []string, interpreters []*Interpreter) (string, error) {
	exposed := func(path string) bool {
		// This program's own bin folder is read-only in every box, as in a project's .venv.
		bin := ownBin()
		return withinAny(path, writable...) && (filepath.Dir(path) != bin || slices.Contains(writable, bin) || slices.Contains(writable, path))
	}
	trusted := func(path string) (string, bool) {
		resolved, links, err := trace(path)
		tainted := slices.ContainsFunc(links, func(link reaper.Link) bool { return exposed(link.Path) })
		return resolved, err == nil && !tainted && !exposed(resolved)
	}
	if given := os.Getenv("KERN_BIN"); given != "" {
		if !isProgram(given) {
			return "", fmt.Errorf("KERN_BIN is %s, which is not a program: correct it or unset it", given)
		}
		resolved, ok := trusted(given)
		if !ok {
			return "", refusef("KERN_BIN is %s, which a cell could replace: keep kern outside the workspace and writable mounts", given)
		}
		return resolved, nil
	}
	var dirs []string
	if self, err := os.Executable(); err == nil {
		dirs = append(dirs, filepath.Dir(self))
	}
	for _, interpreter := range interpreters {
		dirs = append(dirs, interpreter.hostDir)
	}
	for _, dir := range append(dirs, searchPath()...) {
		if path := filepath.Join(dir, "kern"); isProgram(path) {
			if resolved, ok := trusted(path); ok {
				return resolved, nil
			}
		}
	}
	return "", nil
}

// newKern also settles the limits that p leaves to a profile.
func newKern(path string, p *Policy, points []string) (engine, error) {
	e := &kernEngine{path: path, cgroups: hasCgroups(), points: points}
	e.env = kernEnv(p, e.cgroups)
	if len(p.Profiles) > 0 {
		if err := e.readProfiles(p); err != nil {
			return nil, err
		}
	}
	p.CPUs = min(p.CPUs, float64(runtime.NumCPU()))
	e.tidy.Go(clearKernLeftovers)
	return e, nil
}

// kernEnv passes on only what kern needs to find its own files, systemd and a registry. Its other
// variables can weaken a box.
func kernEnv(p *Policy, cgroups bool) []string {
	writable := p.writable()
	path := searchPath()
	if p.Image == "" {
		path = []string{"/usr/local/bin", "/usr/bin", "/bin", "/run/current-system/sw/bin"}
	}
	path = slices.DeleteFunc(path, func(dir string) bool { return withinAny(dir, writable...) || withinAny(realPath(dir), writable...) })
	env := []string{"PATH=" + cmp.Or(strings.Join(path, ":"), "/usr/bin:/bin")}
	// With no HOME, kern refuses every mount.
	env = append(env, "HOME="+cmp.Or(os.Getenv("HOME"), accountHome(strconv.Itoa(os.Geteuid())), "/nonexistent"))
	names := []string{"USER", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR",
		"DBUS_SESSION_BUS_ADDRESS", "KERN_CONFIG"}
	if p.Image != "" {
		names = append(names, "http_proxy", "https_proxy", "no_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY",
			"ALL_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE")
	}
	for _, name := range names {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	if !cgroups {
		env = append(env, "KERN_NO_SCOPE=1") // a systemd scope would cost time and cap nothing
		if os.Getenv("XDG_RUNTIME_DIR") == "" && makeSpareRuntimeDir() {
			env = append(env, "XDG_RUNTIME_DIR="+spareRuntimeDir())
		}
	}
	return env
}

func (e *kernEngine) readProfiles(p *Policy) error {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, e.path, slices.Concat([]string{"box", boxName()}, p.Profiles,
		[]string{"--rootfs", "/usr", "--show-config", "--", "true"})...)
	cmd.Env, cmd.Dir = e.env, "/"
	output, err := cmd.CombinedOutput()
	if err != nil {
		return refusef("kern refused the profiles %s: %s", strings.Join(p.Profiles, ", "), cmp.Or(strings.TrimSpace(string(output)), err.Error()))
	}
	memory, _ := strconv.ParseInt(valueOf(string(output), "memory", ":"), 10, 64)
	cpus, _ := strconv.ParseFloat(valueOf(string(output), "cpus", ":"), 64)
	p.Memory, p.CPUs = cmp.Or(p.Memory, memory), cmp.Or(p.CPUs, cpus)
	return nil
}

func (*kernEngine) name() Engine { return EngineKern }

func (e *kernEngine) close() error {
	e.tidy.Wait()
	return e.self.close()
}

func boxName() string { return fmt.Sprintf("%s%012x", boxNamePrefix, rand.Uint64()>>16) }

func (e *kernEngine) prepare(p *plan, spec *reaper.Spec) (launch, error) {
	policy := p.policy
	if policy.RequireLimits && !e.cgroups {
		return launch{}, errSoftLimits
	}
	how := launch{path: e.path, env: e.env, dir: "/", cgroups: e.cgroups}
	args := append([]string{e.path, "box", boxName()}, policy.Profiles...)
	command, err := e.self.addTo(p)
	if err == nil && startedByRoot() {
		spec.Filter, err = filter.Root(), p.addDevices()
	}
	if err != nil {
		return how, err
	}
	if err := e.splitAtMountPoints(p); err != nil {
		return how, err
	}
	skeleton, err := p.skeleton()
	if err == nil { // kern's own is a writable tmpfs of any size, which the watchdog would not count
		err = p.add(Mount{Source: skeleton + "/sys/devices", Target: "/sys/devices", ReadOnly: true})
	}
	if err != nil {
		return how, err
	}
	if policy.Image != "" {
		args = append(args, "--image", policy.Image, "--entrypoint", "", "--user", "0:0")
	} else {
		if strings.ContainsAny(skeleton, `:,\`) { // these would split overlayfs's options
			how.dir, skeleton = filepath.Split(skeleton)
		}
		args = append(args, "--rootfs", skeleton)
	}
	spec.Mounts, spec.Links = p.wireMounts(), linksToMoved(p)
	for _, m := range p.mounts {
		if kernMisreads(m.Source) || kernMisreads(m.Target) {
			return how, fmt.Errorf("kern cannot mount %q at %q, because a name there is not UTF-8, or ends in a space "+
				"in a path with a colon: rename it, or use --engine builtin", m.Source, m.Target)
		}
		args = append(args, volumeFlag(m.Source, relocate(m.Target), m.ReadOnly)...)
	}
	for _, entry := range reaper.Env() {
		args = append(args, "--env", entry)
	}
	how.argv = slices.Concat(args, kernFlags(p), []string{"--"}, command)
	return how, nil
}

func kernFlags(p *plan) []string {
	policy, size := p.policy, strconv.FormatInt(p.privateSize()>>10, 10)+"k"
	flags := []string{
		"--quiet", "--rm", "--read-only", "--cap-drop", "ALL", "--hostname", reaper.Hostname,
		"--tmpfs", reaper.TmpDir + ":" + size, "--tmpfs", reaper.HomeDir + ":" + size, "--shm-size", size,
		"--memory", strconv.FormatInt(policy.Memory, 10), "--pids-limit", strconv.Itoa(policy.Pids + reaperThreads),
	}
	if policy.CPUs > 0 {
		flags = append(flags, "--cpus", strconv.FormatFloat(policy.CPUs, 'f', -1, 64))
	}
	if p.network {
		flags = append(flags, "--network", "host")
	} else if len(policy.EgressAllow) > 0 {
		flags = append(flags, "--egress-allow", strings.Join(policy.EgressAllow, ","))
	}
	if policy.RequireLimits {
		return append(flags, "--require-limits")
	}
	return append(flags, "--allow-uncapped")
}
