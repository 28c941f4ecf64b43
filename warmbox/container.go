package warmbox

import (
	"context"
	"fmt"
	"sync"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/watch"
)

// Container is the memory limit that this program shares with all its boxes, as in a pod. A nil
// Container stands for no limit. Its methods are safe for concurrent use.
type Container struct {
	mu      sync.RWMutex
	cgroup  *watch.Container // nil once closed
	cancel  context.CancelFunc
	guarded sync.WaitGroup
}

// GuardContainer ends this program's greediest box, with CauseCrowded, whenever the limit is near. It
// tells ended what that box held. It returns nil where no cgroup v2 sets a limit. One program needs one.
func GuardContainer(ended func(held, limit int64)) (*Container, error) {
	cgroup, err := watch.OpenContainer()
	if err != nil {
		return nil, fmt.Errorf("the container has a memory limit, but its use cannot be read: %w", err)
	} else if cgroup == nil {
		return nil, nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	c := &Container{cgroup: cgroup, cancel: cancel}
	c.guarded.Go(func() { cgroup.Guard(ctx, func(held int64, at watch.Level) { ended(held, at.Limit) }) })
	return c, nil
}

func (c *Container) level() watch.Level {
	if c == nil {
		return watch.Level{}
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.cgroup == nil {
		return watch.Level{}
	}
	return c.cgroup.Level()
}

// Memory returns bytes, or zeros for no limit. used leaves out the caches that the system can take back.
func (c *Container) Memory() (used, limit int64) {
	level := c.level()
	return level.Used, level.Limit
}

// Full reports whether a new box should wait, given the bytes that those now starting have yet to take.
func (c *Container) Full(starting int64) bool { return c.level().Full(starting) }

// Close stops the guard. It may be called again.
func (c *Container) Close() {
	if c == nil {
		return
	}
	c.cancel()
	c.guarded.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cgroup != nil {
		c.cgroup.Close()
		c.cgroup = nil
	}
}
