package engine

import (
	"errors"
	"slices"
	"sync"
	"syscall"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/filter"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// builtinEngine executes this program in new namespaces, where the reaper builds the box.
type builtinEngine struct {
	config    *Config
	self      selfMounts
	skeletons plan.Skeletons
}

var (
	plainFilter = sync.OnceValue(func() []byte { return filter.Builtin(hostfs.OwnsProc()) })
	gatedFilter = sync.OnceValue(func() []byte { return filter.Gated(hostfs.OwnsProc()) })
)

func newBuiltin(c *Config) Engine {
	return &builtinEngine{config: c}
}

func (*builtinEngine) Name() string { return Builtin }

func (e *builtinEngine) Close() error {
	e.skeletons.Release()
	return e.self.close()
}

func (e *builtinEngine) Prepare(p *plan.Plan, spec *reaper.Spec, role Role) (Launch, error) {
	if e.config.RequireLimits && e.config.soft != nil {
		return Launch{}, e.config.SoftLimitsError()
	}
	skeleton, err := e.skeletons.Get(p, nil)
	if err != nil {
		return Launch{}, err
	}
	_, err = e.config.limits.AddTo(p, false)
	err = errors.Join(err, p.AddDevices(), p.AddCPUs())
	for _, dir := range []string{"/etc", "/sys"} {
		err = errors.Join(err, p.Add(plan.Mount{Source: skeleton + dir, Target: dir, ReadOnly: true}))
	}
	if err != nil {
		return Launch{}, err
	}
	// /dev/tty is safe, since the command's session has no terminal but one that the box makes.
	if err := p.Add(plan.Mount{Source: "/dev/tty", Target: "/dev/tty", ReadOnly: true}); err != nil && !errors.Is(err, syscall.ENOENT) {
		return Launch{}, err
	}
	if role == Nested {
		spec.Starter, err = e.self.addTo(p, false)
		if err != nil {
			return Launch{}, err
		}
	}
	spec.Build, spec.Loopback, spec.Mask = true, !p.Network, hostfs.OwnsProc()
	spec.InMemory = p.InMemory()
	early, late := partMounts(p, skeleton, nil, func(reaper.Mount) bool { return false })
	spec.TmpSize, spec.Filter, spec.Mounts = plan.FolderSize(p.Memory), plainFilter(), early
	spec.Links = slices.Concat(p.Links, []reaper.Link{
		{Path: "/dev/fd", To: "/proc/self/fd"}, {Path: "/dev/ptmx", To: "pts/ptmx"},
		{Path: "/dev/stdin", To: "fd/0"}, {Path: "/dev/stdout", To: "fd/1"}, {Path: "/dev/stderr", To: "fd/2"},
	})
	namespaces := uintptr(syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID |
		syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS | syscall.CLONE_NEWCGROUP)
	if !p.Network {
		namespaces |= syscall.CLONE_NEWNET
	}
	how := Launch{Path: hostfs.Self, Argv: []string{"kern-kernel-reaper"}, env: reaper.Env(), dir: "/", namespaces: namespaces, late: late, layer: p.Layer}
	if role == Outermost {
		spec.Filter, how.gated = gatedFilter(), true
	}
	e.config.placeIn(&how, p)
	return how, nil
}
