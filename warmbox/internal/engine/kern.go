package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/cgroup"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/filter"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// profileTimeout bounds the run of kern that reads the profiles.
const profileTimeout = 30 * time.Second

// kernEngine runs the real kern, with the reaper as its command.
type kernEngine struct {
	config    *Config
	skeletons plan.Skeletons
	path      string
	env       []string
	cgroups   bool // kern is to make the boxes' cgroups, if it can
	delegated bool // and can be expected to
	filter    []byte
	self      selfMounts
	tidy      sync.WaitGroup // clearKernLeftovers, which Close waits for
	points    []string       // the host's mount points
}

// findKern returns the real path of kern, or "". It passes over any that a box could have written.
func findKern(writable []string, beside []string) (string, error) {
	exposed := func(path string) bool {
		// This program's own bin folder is read-only in every box, as in a project's .venv.
		bin := hostfs.OwnBin()
		return hostfs.WithinAny(path, writable...) && (filepath.Dir(path) != bin || slices.Contains(writable, bin) || slices.Contains(writable, path))
	}
	trusted := func(path string) (string, bool) {
		resolved, links, err := hostfs.Trace(path)
		tainted := slices.ContainsFunc(links, func(link reaper.Link) bool { return exposed(link.Path) })
		return resolved, err == nil && !tainted && !exposed(resolved)
	}
	if given := os.Getenv("KERN_BIN"); given != "" {
		if !hostfs.IsProgram(given) {
			return "", fmt.Errorf("KERN_BIN is %s, which is not a program: correct it or unset it", given)
		}
		resolved, ok := trusted(given)
		if !ok {
			return "", access.Refusef("KERN_BIN is %s, which a cell could replace: keep kern outside the workspace and writable mounts", given)
		}
		return resolved, nil
	}
	var dirs []string
	if self, err := os.Executable(); err == nil {
		dirs = append(dirs, filepath.Dir(self))
	}
	for _, dir := range slices.Concat(dirs, beside, hostfs.SearchPath()) {
		if path := filepath.Join(dir, "kern"); hostfs.IsProgram(path) {
			if resolved, ok := trusted(path); ok {
				return resolved, nil
			}
		}
	}
	return "", nil
}

// newKern also settles the limits that c leaves to a profile.
func newKern(path string, c *Config, points []string) (Engine, error) {
	e := &kernEngine{config: c, path: path, cgroups: cgroup.IsV2() && c.groups == nil, points: points, filter: filter.Builtin(hostfs.OwnsProc())}
	e.env, e.delegated = kernEnv(c, e.cgroups), e.cgroups && kernGetsCgroups()
	c.Capped = e.delegated
	if len(c.Profiles) > 0 {
		if err := e.readProfiles(c); err != nil {
			return nil, err
		}
	}
	e.tidy.Go(clearKernLeftovers)
	return e, nil
}

// kernEnv passes on only what kern needs to find its own files, systemd and a registry. Its other
// variables can weaken a box.
func kernEnv(c *Config, cgroups bool) []string {
	writable := c.Writable
	path := hostfs.SearchPath()
	if c.Image == "" {
		path = []string{"/usr/local/bin", "/usr/bin", "/bin", "/run/current-system/sw/bin"}
	}
	path = slices.DeleteFunc(path, func(dir string) bool {
		return hostfs.WithinAny(dir, writable...) || hostfs.WithinAny(hostfs.RealPath(dir), writable...)
	})
	env := []string{"PATH=" + cmp.Or(strings.Join(path, ":"), "/usr/bin:/bin")}
	// With no HOME, kern refuses every mount.
	env = append(env, "HOME="+cmp.Or(os.Getenv("HOME"), hostfs.AccountHome(strconv.Itoa(os.Geteuid())), "/nonexistent"))
	names := []string{"USER", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "DBUS_SESSION_BUS_ADDRESS", "KERN_CONFIG"}
	if c.Image != "" {
		names = append(names, "http_proxy", "https_proxy", "no_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY",
			"ALL_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE")
	}
	for _, name := range names {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	if !cgroups {
		env = append(env, "KERN_NO_SCOPE=1") // a systemd scope would cost time, and cap nothing
	}
	if dir := runtimeDir(cgroups); dir != "" {
		env = append(env, "XDG_RUNTIME_DIR="+dir)
	}
	return env
}

func (e *kernEngine) readProfiles(c *Config) error {
	ctx, cancel := context.WithTimeout(context.Background(), profileTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, e.path, slices.Concat([]string{"box", boxName()}, c.Profiles,
		[]string{"--rootfs", "/usr", "--show-config", "--", "true"})...)
	cmd.Env, cmd.Dir = e.env, "/"
	output, err := cmd.CombinedOutput()
	if err != nil {
		return access.Refusef("kern refused the profiles %s: %s", strings.Join(c.Profiles, ", "), cmp.Or(strings.TrimSpace(string(output)), err.Error()))
	}
	memory, _ := strconv.ParseInt(parse.ValueOf(string(output), "memory", ":"), 10, 64)
	cpus, _ := strconv.ParseFloat(parse.ValueOf(string(output), "cpus", ":"), 64)
	c.Memory, c.CPUs = cmp.Or(c.Memory, memory), cmp.Or(c.CPUs, cpus)
	return nil
}

func (*kernEngine) Name() string { return Kern }

func (e *kernEngine) Close() error {
	e.tidy.Wait()
	e.skeletons.Release()
	return e.self.close()
}

func boxName() string { return fmt.Sprintf("%s%012x", boxNamePrefix, rand.Uint64()>>16) }

func (e *kernEngine) Prepare(p *plan.Plan, spec *reaper.Spec, _ Role) (Launch, error) {
	config := e.config
	if config.RequireLimits && !e.cgroups && config.soft != nil {
		return Launch{}, config.SoftLimitsError()
	}
	how := Launch{Path: e.path, env: e.env, dir: "/", cgroups: e.cgroups, layer: p.Layer}
	config.placeIn(&how, p)
	args := append([]string{e.path, "box", boxName()}, config.Profiles...)
	command, err := e.self.addTo(p, config.Image != "")
	if err == nil && hostfs.OwnsProc() {
		err = p.AddDevices()
	}
	if err != nil {
		return how, err
	}
	var links []reaper.Link
	if !e.cgroups || !e.delegated && !config.RequireLimits { // else the box sees its real cgroup
		links, err = config.limits.AddTo(p, true)
	}
	if err := errors.Join(err, p.AddCPUs(), e.splitAtMountPoints(p)); err != nil {
		return how, err
	}
	inRoot, inMemory := sortLinks(p)
	skeleton, err := e.skeletons.Get(p, inRoot)
	if err == nil { // kern's own is a writable tmpfs of any size, which the watchdog would not count
		err = p.Add(plan.Mount{Source: skeleton + "/sys/devices", Target: "/sys/devices", ReadOnly: true})
	}
	if err != nil {
		return how, err
	}
	wholePath := skeleton
	if config.Image != "" {
		args = append(args, "--image", config.Image, "--entrypoint", "", "--user", "0:0")
		for _, path := range []string{"/etc/passwd", "/etc/group"} {
			if err := p.Add(plan.Mount{Source: skeleton + path, Target: path, ReadOnly: true}); err != nil {
				return how, err
			}
		}
	} else {
		if strings.ContainsAny(skeleton, `:,\`) { // these would split overlayfs's options
			how.dir, skeleton = filepath.Split(skeleton)
		}
		args = append(args, "--rootfs", skeleton)
	}
	user := layout.User()
	spec.Starter, spec.UID, spec.GID = command, user.UID, user.GID
	spec.Filter, spec.Links, spec.Env = e.filter, append(inMemory, links...), append(probesOff(), spec.Env...)
	spec.Mounts, how.late = e.sortMounts(p, wholePath)
	args = append(args, volumeFlags(spec.Mounts)...)
	for _, entry := range reaper.Env() {
		args = append(args, "--env", entry)
	}
	how.Argv = slices.Concat(args, kernFlags(config, p), nestingFlags(), []string{"--"}, command)
	return how, nil
}

func kernFlags(config *Config, p *plan.Plan) []string {
	size := strconv.FormatInt(plan.FolderSize(p.Memory)>>10, 10) + "k"
	flags := []string{
		"--quiet", "--rm", "--read-only", "--cap-drop", "ALL", "--hostname", reaper.Hostname,
		"--shm-size", size,
		"--memory", strconv.FormatInt(p.Memory, 10), "--pids-limit", strconv.Itoa(config.Pids + ownTasks),
	}
	for _, path := range p.InMemory() {
		if path != reaper.ShmDir {
			flags = append(flags, "--tmpfs", path+":"+size)
		}
	}
	if config.CPUs > 0 && config.groups == nil {
		flags = append(flags, "--cpus", strconv.FormatFloat(config.CPUs, 'f', -1, 64))
	}
	if p.Network {
		flags = append(flags, "--network", "host")
	}
	if config.RequireLimits && config.groups == nil {
		return append(flags, "--require-limits")
	}
	return append(flags, "--allow-uncapped")
}
