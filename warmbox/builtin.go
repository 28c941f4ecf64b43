package warmbox

import (
	"errors"
	"slices"
	"syscall"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/filter"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// builtinEngine executes this program in new namespaces, where the reaper builds the box.
type builtinEngine struct{ filter []byte }

func newBuiltin() engine { return builtinEngine{filter.Builtin(startedByRoot())} }

func (builtinEngine) name() Engine { return EngineBuiltin }
func (builtinEngine) close() error { return nil }

func (e builtinEngine) prepare(p *plan, spec *reaper.Spec) (launch, error) {
	if p.policy.RequireLimits {
		return launch{}, errors.New("--require-limits needs hard caps, and the builtin engine has only the watchdog: " +
			getKern + ", on a host that delegates cgroup v2; or drop --require-limits")
	}
	skeleton, err := p.skeleton()
	if err != nil {
		return launch{}, err
	}
	if err := errors.Join(p.addDevices(), p.add(Mount{Source: skeleton + "/etc", Target: "/etc", ReadOnly: true})); err != nil {
		return launch{}, err
	}
	// /dev/tty is safe, since the command's session has no terminal but one that the box makes.
	for _, path := range []string{cpusDir, "/dev/tty"} {
		if err := p.add(Mount{Source: path, Target: path, ReadOnly: true}); err != nil && !errors.Is(err, syscall.ENOENT) {
			return launch{}, err
		}
	}
	spec.Build, spec.Loopback, spec.Mask = true, !p.network, startedByRoot()
	spec.TmpSize, spec.Filter, spec.Mounts = p.privateSize(), e.filter, p.wireMounts()
	spec.Links = slices.Concat(p.links, []reaper.Link{
		{Path: "/dev/fd", To: "/proc/self/fd"}, {Path: "/dev/ptmx", To: "pts/ptmx"},
		{Path: "/dev/stdin", To: "fd/0"}, {Path: "/dev/stdout", To: "fd/1"}, {Path: "/dev/stderr", To: "fd/2"},
	})
	namespaces := uintptr(syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID |
		syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS | syscall.CLONE_NEWCGROUP)
	if !p.network {
		namespaces |= syscall.CLONE_NEWNET
	}
	return launch{path: selfPath, argv: []string{"kern-kernel-reaper"}, env: reaper.Env(), dir: "/", namespaces: namespaces}, nil
}
