// Package engine starts the host process behind a box, and is the host's end of the reaper's socket.
// kern and the built-in engine are behind one interface, Engine, and Choose picks between them.
package engine

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// The engines' names, and the name that leaves the choice to Choose.
const (
	Auto    = "auto"
	Kern    = "kern"
	Builtin = "builtin"
)

const getKern = "install kern outside the workspace with `pip install kern-sandbox`, or set KERN_BIN to its path"

// ErrSoftLimits is the refusal of Config.RequireLimits under kern.
var ErrSoftLimits = errors.New("--require-limits needs hard caps, and this host gives kern no cgroup v2 with the memory and pids " +
	"controllers: run in a systemd user session or a unit with Delegate=yes, or drop --require-limits to use the watchdog")

// Engine turns a plan into the process that becomes, or starts, a box's reaper. It is safe for
// concurrent use.
type Engine interface {
	Name() string
	// Prepare adds the engine's own mounts to p, and fills in the engine's part of spec.
	Prepare(p *plan.Plan, spec *reaper.Spec) (Launch, error)
	// Close is called once every box has ended.
	Close() error
}

// Config is what all boxes of one engine share. Its values have been checked.
type Config struct {
	Name        string // Auto, Kern or Builtin
	Image       string
	Profiles    []string
	EgressAllow []string

	Memory        int64 // 0 means a profile's, or else DefaultMemory
	DefaultMemory int64
	Pids          int
	CPUs          float64
	RequireLimits bool

	// What the engine will have to mount, as in plan.Request.
	Mounts            []plan.Mount
	Writable, Guarded []string

	KernDirs []string // where to look for kern, before PATH
}

// Choose returns the engine that c asks for. It sets c.Memory and c.CPUs to the caps in force, and
// keeps c, which must not change afterwards.
func Choose(c *Config) (Engine, error) {
	e, err := pick(c)
	c.Memory = cmp.Or(c.Memory, c.DefaultMemory)
	return e, err
}

func pick(c *Config) (Engine, error) {
	setting := c.needsKern()
	if c.Name == Builtin {
		if setting != "" {
			return nil, access.Refusef("the builtin engine has no %s: %s, and use --engine kern", setting, getKern)
		}
		return newBuiltin(c), nil
	}
	path, err := findKern(c.Writable, c.KernDirs)
	switch {
	case err != nil:
		return nil, err
	case path != "":
		points, err := reaper.MountPoints()
		if err != nil {
			return nil, fmt.Errorf("cannot read the host's mounts: %w", err)
		}
		if c.Name == Kern || setting != "" || c.RequireLimits || kernCanMount(c, points) {
			return newKern(path, c, points)
		}
	case setting != "":
		return nil, access.Refusef("%s needs kern, which was not found: %s", setting, getKern)
	case c.Name == Kern:
		return nil, fmt.Errorf("kern was not found: %s, or use --engine builtin", getKern)
	}
	return newBuiltin(c), nil
}

// privateSize is how much each of /tmp, HOME and /dev/shm holds. Filling one gives "no space left"
// before it gives an out-of-memory fault.
func (c *Config) privateSize() int64 { return c.Memory / 2 }

// needsKern names the first setting that the built-in engine lacks, if any.
func (c *Config) needsKern() string {
	switch {
	case c.Image != "":
		return "--image"
	case len(c.Profiles) > 0:
		return "--profile"
	case len(c.EgressAllow) > 0:
		return "--egress-allow"
	case c.CPUs > 0:
		return "--cpus"
	}
	return ""
}
