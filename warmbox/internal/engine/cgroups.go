package engine

import (
	"errors"
	"fmt"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/cgroup"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

const getCgroup = "run in a systemd user session or a unit with Delegate=yes"

// ownTasks is room in a box's cgroup for kern, the reaper and the starter, until the host has counted them.
const ownTasks = 4 * reaper.Threads

var errNoCPUController = errors.New("the cpu controller is not delegated to this program's cgroup")

// openGroups takes up the cgroup that was delegated to this program, if there is one. kern keeps the
// boxes of a profile in its own cgroups, since those may set more than three limits.
func (c *Config) openGroups() {
	if len(c.Profiles) > 0 {
		c.soft = errors.New("kern got no cgroup for the profile")
		return
	}
	c.groups, c.soft = cgroup.Open(c.CPUs > 0)
	if c.soft == nil && c.CPUs > 0 && !c.groups.CapsCPUs() {
		c.soft = errNoCPUController
	}
}

// needsGroups reports whether a setting cannot be met by the watchdog.
func (c *Config) needsGroups() bool { return c.RequireLimits || c.CPUs > 0 }

// builtinOnly returns the built-in engine where kern is not to be had.
func (c *Config) builtinOnly() (Engine, error) {
	if c.needsGroups() && c.groups == nil {
		if entered, err := cgroup.EnterScope(); entered {
			c.openGroups()
		} else if err != nil {
			c.soft = err
		}
	}
	if c.CPUs > 0 && c.soft != nil {
		return nil, access.Refusef("--cpus needs a cgroup, and %v: %s, or drop --cpus", c.soft, getCgroup)
	}
	return newBuiltin(c), nil
}

// WhySoft says why boxes may lack a cgroup, and how to get one. It is valid after Choose.
func (c *Config) WhySoft() string {
	if c.soft == nil {
		return "the box's cgroup cannot be read: " + getCgroup
	}
	return c.soft.Error() + ": " + getCgroup
}

// SoftLimitsError is the refusal of RequireLimits.
func (c *Config) SoftLimitsError() error {
	return fmt.Errorf("--require-limits needs the hard caps of a cgroup, and %s, or drop --require-limits to use the watchdog", c.WhySoft())
}

// placeIn has the box put in a new group of c's, if c has any.
func (c *Config) placeIn(how *Launch, p *plan.Plan) {
	how.groups, how.caps = c.groups, cgroup.Caps{Memory: p.Memory, Tasks: c.Pids + ownTasks}
	if c.groups.CapsCPUs() {
		how.caps.CPUs = c.CPUs
	}
}
