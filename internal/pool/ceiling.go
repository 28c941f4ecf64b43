package pool

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/internal/hostpath"
	"github.com/kern-kernel/kern-kernel/internal/units"
)

// ceiling is the most that a sandbox may have. It alone decides what is tighter than the server.
type ceiling struct {
	policy   cellrunner.Config // with the grants of memory and time in its limits, and not in Allow
	grants   []grant.Grant
	writable []string // the host's paths that some box of the server can change
	idle     time.Duration
	specs    []Spec
}

// newCeiling takes the server's policy, and a sandbox that was opened with it.
func newCeiling(config Config, specs []Spec, probe *cellrunner.Sandbox) *ceiling {
	c, filled := &ceiling{policy: config.Sandbox, idle: config.CullIdle, specs: specs}, probe.Config()
	c.policy.Shell, c.policy.Timeout, c.policy.MaxTimeout = filled.Shell, filled.Timeout, filled.MaxTimeout
	c.policy.Memory, c.writable = probe.Memory(), probe.Writable()
	c.policy.Allow = []string{}
	for _, text := range config.Sandbox.Allow {
		if g, err := grant.Parse(text); err == nil && !g.IsLimit() { // the probe has refused a bad one
			c.grants = append(c.grants, g.From(filled.GrantDir))
			c.policy.Allow = append(c.policy.Allow, g.From(filled.GrantDir).String())
		}
	}
	slices.Sort(c.policy.Allow)
	return c
}

// check refuses settings that the server cannot give in full.
func (c *ceiling) check(s Settings) error {
	if _, excess := c.fit(s); len(excess) > 0 {
		return refuse(Invalid, "%s A sandbox can only tighten the server's settings.", strings.Join(excess, " "))
	}
	return nil
}

// fit returns the settings in force, and a sentence for each that is not as it was asked for. Stored
// settings exceed the ceiling when the server has been started again with tighter flags.
func (c *ceiling) fit(s Settings) (_ Settings, excess []string) {
	s.Language, s.Shell = cmp.Or(s.Language, c.policy.Language), cmp.Or(s.Shell, c.policy.Shell)
	if _, ok := c.spec(s.Language); !ok {
		excess = append(excess, fmt.Sprintf(`"language" is %s, for which the server has no kernel.`, s.Language))
	}
	s.Memory = lower(&excess, "memory", s.Memory, c.policy.Memory, "--memory", units.DescribeSize)
	s.Disk = lower(&excess, "disk", s.Disk, c.policy.Disk, "--disk", units.DescribeSize)
	s.IdleS = lower(&excess, "idle_s", s.IdleS, c.idle.Seconds(), "--cull-idle", formatSeconds)
	s.TimeoutS = lower(&excess, "timeout_s", cmp.Or(s.TimeoutS, c.policy.Timeout.Seconds()),
		c.policy.MaxTimeout.Seconds(), "--max-timeout", formatSeconds)

	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if c.sets(name) {
			excess = append(excess, fmt.Sprintf(`"env" has %s, which the server sets.`, name))
			s.Env = maps.Clone(s.Env)
			delete(s.Env, name)
		}
	}
	if s.Allow == nil {
		s.Allow = c.policy.Allow
		return s, excess
	}
	s.Allow = slices.DeleteFunc(slices.Clone(s.Allow), func(text string) bool {
		wanted, _ := grant.Parse(text) // readGrants wrote it
		covered := c.covers(wanted)
		if !covered {
			excess = append(excess, fmt.Sprintf(`"allow" has %s, which the server does not allow.`, text))
		}
		return !covered
	})
	return s, excess
}

// lower returns the limit in force. Zero asks for the most, and a most of zero is no limit.
func lower[T int64 | float64](excess *[]string, name string, asked, most T, flag string, format func(T) string) T {
	if most != 0 && asked > most {
		*excess = append(*excess, fmt.Sprintf("%q is %s, above the server's %s of %s.", name, format(asked), flag, format(most)))
		return most
	}
	return cmp.Or(asked, most)
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func formatSeconds(seconds float64) string { return units.FormatDuration(duration(seconds)) }

func (c *ceiling) spec(l cellrunner.Language) (Spec, bool) {
	i := slices.IndexFunc(c.specs, func(spec Spec) bool { return spec.language.Name == string(l) })
	if i < 0 {
		return Spec{}, false
	}
	return c.specs[i], true
}

func (c *ceiling) sets(variable string) bool {
	return slices.Contains(c.grants, grant.Grant{Kind: grant.Env, Value: variable}) ||
		slices.ContainsFunc(c.policy.Env, func(entry string) bool { return strings.HasPrefix(entry, variable+"=") })
}

func (c *ceiling) covers(wanted grant.Grant) bool {
	if wanted.Kind == grant.Connect && c.policy.Network {
		return true
	}
	for _, domain := range c.policy.EgressAllow {
		for _, target := range []string{domain, "*." + domain} {
			if g, err := grant.New(grant.Connect, target); err == nil && g.Covers(wanted) {
				return true
			}
		}
	}
	return slices.ContainsFunc(c.grants, func(held grant.Grant) bool {
		return held.Covers(wanted) && (held.Value == wanted.Value || !held.IsPath() || c.isPlainPart(wanted.Value, held.Value))
	})
}

// isPlainPart reports whether path leads into dir through no link, and no box can put one there.
func (c *ceiling) isPlainPart(path, dir string) bool {
	realDir, errDir := filepath.EvalSymlinks(dir)
	realPath, errPath := filepath.EvalSymlinks(path)
	return errDir == nil && errPath == nil && realPath == realDir+strings.TrimPrefix(path, dir) &&
		!hostpath.PassesThrough(path, c.writable...)
}

// policyFor returns the policy of a sandbox's boxes, but for the workspace.
func (c *ceiling) policyFor(asked Settings) (cellrunner.Config, Spec, error) {
	s, _ := c.fit(asked)
	spec, ok := c.spec(s.Language)
	if !ok {
		return cellrunner.Config{}, spec, refuse(Conflict,
			"The sandbox's language is %s, for which the server has no kernel now. Its files are kept.", s.Language)
	}
	policy := spec.apply(c.policy)
	policy.Shell, policy.Memory, policy.Disk, policy.Allow = s.Shell, s.Memory, s.Disk, slices.Clone(s.Allow)
	policy.OwnWorkspace, policy.Commands = true, true
	for _, module := range s.Preload {
		if !slices.Contains(policy.Preload, module) {
			policy.Preload = append(slices.Clip(policy.Preload), module)
		}
	}
	if asked.TimeoutS != 0 { // a cell must not be able to ask for more
		policy.Timeout, policy.MaxTimeout = duration(s.TimeoutS), duration(s.TimeoutS)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		policy.CellEnv = append(slices.Clip(policy.CellEnv), name+"="+s.Env[name])
	}
	if asked.Allow != nil {
		policy.Network, policy.EgressAllow = false, nil
		policy.Allow = append(policy.Allow, c.guardsWithin(s.Allow)...)
	}
	return policy, spec, nil
}

// guardsWithin returns the server's read grants that keep a part of a writable folder read-only.
// Leaving one out would widen the box.
func (c *ceiling) guardsWithin(allowed []string) (guards []string) {
	var writable []string
	for _, mount := range c.policy.Mounts {
		if !mount.ReadOnly {
			writable = append(writable, mount.Source)
		}
	}
	for _, text := range allowed {
		switch g, _ := grant.Parse(text); g.Kind {
		case grant.Write:
			writable = append(writable, g.Value)
		case grant.Project:
			writable = append(writable, c.writable...)
		default:
		}
	}
	for _, held := range c.grants {
		if held.Kind == grant.Read && !slices.Contains(allowed, held.String()) && hostpath.PassesThrough(held.Value, writable...) {
			guards = append(guards, held.String())
		}
	}
	return guards
}
