package warmbox

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/interpreter"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
)

// policyFor returns the policy of one box. A bare box and a set-up box have rights that cells lack, so
// nothing may lead them to what a cell wrote. It changes the variables of interpreters to that end.
func (l *Launcher) policyFor(c *Command, interpreters []*interpreter.Interpreter) *Policy {
	p := l.policy
	switch {
	case c.Bare:
		p.Mounts, p.Env, p.Layer, p.Network, p.DepsReadOnly = nil, nil, nil, false, false
	case c.Setup:
		writable := append(l.Writable(), layout.Workspace, p.Workspace)
		for _, m := range p.Mounts {
			if !m.ReadOnly || hostfs.WithinAny(m.Source, writable...) {
				writable = append(writable, m.Target)
			}
		}
		for _, found := range interpreters {
			found.KeepClearOf(writable)
		}
		p.Env = interpreter.ClearOf(p.Env, writable, interpreters)
		keepFirst(p.Env, c.Env, "PYTHONPATH=")
	}
	return &p
}

// keepFirst puts the command's own value of a search path before the one in env, which would replace it.
func keepFirst(env, own []string, prefix string) {
	for i, entry := range env {
		for _, first := range own {
			if value, found := strings.CutPrefix(entry, prefix); found && strings.HasPrefix(first, prefix) {
				env[i] = first + ":" + value
			}
		}
	}
}

// mountsFor returns the policy's mounts and the command's. The links to the latter are followed once,
// here, so a cell cannot swap one in after the caller has checked the path.
func (l *Launcher) mountsFor(c *Command, p *Policy) ([]plan.Mount, error) {
	mounts := planMounts(p.Mounts)
	for _, m := range c.Mounts {
		source, links, err := hostfs.Trace(m.Source)
		if err == nil {
			err = checkLinks(leadingTo(source, links), l.Writable()...)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot mount %s: %w", m.Source, err)
		}
		mounts = append(mounts, plan.Mount{Source: source, Target: filepath.Clean(m.Target), ReadOnly: m.ReadOnly})
	}
	return mounts, nil
}
