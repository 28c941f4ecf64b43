package engine

import (
	"github.com/kern-kernel/kern-kernel/warmbox/internal/cgroup"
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

// Engine turns a plan into the process that becomes, or starts, a box's reaper. It is safe for
// concurrent use.
type Engine interface {
	Name() string
	// Prepare adds the engine's own mounts to p, and fills in the engine's part of spec.
	Prepare(p *plan.Plan, spec *reaper.Spec, role Role) (Launch, error)
	// Close is called once every box has ended.
	Close() error
}

// Role is a box's part in forks. Only the built-in engine has any but Alone.
type Role int

// The roles.
const (
	Alone     Role = iota
	Outermost      // boxes may be nested in it
	Nested         // it is nested in another, and takes a process from there in place of a command
)

// Config is what all boxes of one engine share. Its values have been checked.
type Config struct {
	Name     string // Auto, Kern or Builtin
	Image    string
	Profiles []string

	Memory        int64 // 0 means a profile's, or else DefaultMemory
	DefaultMemory int64
	Pids          int
	CPUs          float64
	RequireLimits bool

	Writable []string // as in plan.Request
	KernDirs []string // where to look for kern, before PATH

	// Choose sets these.
	Program string // the real path of the kern that starts boxes, or ""
	Capped  bool   // boxes can be expected to have a cgroup
	limits  *plan.LimitFiles
	groups  *cgroup.Parent // nil where none is delegated
	soft    error          // why groups cannot hold every cap, or nil
}

// needsKern names the first setting that the built-in engine lacks, if any.
func (c *Config) needsKern() string {
	switch {
	case c.Image != "":
		return "--image"
	case len(c.Profiles) > 0:
		return "--profile"
	}
	return ""
}
