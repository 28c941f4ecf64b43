package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Choice is the engine that makes a launcher's boxes. Under Auto it is kern until kern fails to start
// the first box, and the built-in engine does start it. It is safe for concurrent use.
type Choice struct {
	config          *Config
	first, fallback Engine // fallback is nil where no other engine will do
	settled         atomic.Pointer[Engine]
}

// Choose returns the engine that c asks for. It sets c.Memory and c.CPUs to the caps in force, and
// keeps c, which must not change afterwards.
func Choose(c *Config) (*Choice, error) {
	c.openGroups()
	first, err := pick(c)
	if err != nil {
		return nil, errors.Join(err, c.groups.Close())
	}
	c.CPUs, c.Capped = min(c.CPUs, float64(runtime.NumCPU())), c.Capped || c.soft == nil
	c.Memory = cmp.Or(c.Memory, c.DefaultMemory)
	c.limits = plan.NewLimitFiles(c.Memory, c.Pids, c.CPUs)
	choice := &Choice{config: c, first: first}
	if first.Name() == Kern && c.builtinWillDo() {
		choice.fallback = newBuiltin(c)
	}
	return choice, nil
}

func pick(c *Config) (Engine, error) {
	setting := c.needsKern()
	if c.Name == Builtin {
		if setting != "" {
			return nil, access.Refusef("the builtin engine has no %s: %s, and use --engine kern", setting, getKern)
		}
		return c.builtinOnly()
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
		unfit := checkKernVersion(path)
		switch {
		case c.builtinWillDo() && unfit != nil:
		case unfit != nil:
			return nil, unfit
		default:
			c.Program = path
			return newKern(path, c, points)
		}
	case setting != "":
		return nil, access.Refusef("%s needs kern, which was not found: %s", setting, getKern)
	case c.Name == Kern:
		return nil, fmt.Errorf("kern was not found: %s, or use --engine builtin", getKern)
	}
	return c.builtinOnly()
}

func (c *Config) builtinWillDo() bool {
	return c.Name != Kern && c.needsKern() == "" && (!c.needsGroups() || c.soft == nil)
}

func (c *Choice) current() Engine {
	if settled := c.settled.Load(); settled != nil {
		return *settled
	}
	return c.first
}

// Name returns Kern or Builtin. It no longer changes once a box has started.
func (c *Choice) Name() string { return c.current().Name() }

// Builtin returns the built-in engine, or nil if the settings rule it out.
func (c *Choice) Builtin() Engine {
	if c.first.Name() == Builtin {
		return c.first
	}
	return c.fallback
}

// Use calls start with the engine, and again with the other one if that may do better. start must
// have run no command when it fails. If both fail, the error is the first one's.
func (c *Choice) Use(ctx context.Context, start func(Engine) error) error {
	e := c.current()
	err := start(e)
	mayFallBack := c.fallback != nil && e == c.first && ctx.Err() == nil && !errors.Is(err, ErrInterrupted)
	if settled := c.settled.Load(); err != nil && mayFallBack && (settled == nil || *settled == c.fallback) && start(c.fallback) == nil {
		e, err = c.fallback, nil
	}
	if err == nil {
		c.settled.CompareAndSwap(nil, &e)
	}
	return err
}

// SetMemory changes the limit in the made-up cgroup files, which the boxes share.
func (c *Choice) SetMemory(bytes int64) error { return c.config.limits.SetMemory(bytes) }

// Close is called once every box has ended.
func (c *Choice) Close() error {
	err := errors.Join(c.first.Close(), c.config.limits.Close(), c.config.groups.Close())
	if c.fallback != nil {
		err = errors.Join(err, c.fallback.Close())
	}
	return err
}
