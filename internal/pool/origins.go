package pool

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// This file keeps the templates. An origin is a sandbox in which no cell runs, and whose template the
// boxes of other sandboxes are forked from. It only saves time: a box that has none starts by itself.

const (
	// maxOrigins bounds their memory, since users choose some of what tells one from another.
	maxOrigins = 16
	// originIdle is how long one that a user's settings called for outlasts its last use.
	originIdle = 10 * time.Minute
)

type origins struct {
	work sync.WaitGroup // goroutines that start or close one

	mu     sync.Mutex
	byKey  map[string]*origin
	closed bool
}

type origin struct {
	open   func() *cellrunner.Sandbox // returns nil after a failure
	custom bool                       // it has variables or modules of a user's
	// These are under origins.mu.
	used   time.Time
	wanted bool // open has been called, or is about to be
}

// originPolicy returns the settings of the origin for policy, and a key that is equal for all that can share it.
// Its workspace is the operator's if onShared, and otherwise a temporary one that no cell has.
func (p *local) originPolicy(policy cellrunner.Config, onShared bool) (_ cellrunner.Config, key string) {
	if !onShared {
		policy.Workspace = ""
	}
	policy.Memory, policy.Disk, policy.Prewarm, policy.OneRun = p.ceiling.policy.Memory, 0, 0, false
	policy.OnWarning = func(string) {} // those who use it have the same
	policy.Allow = slices.DeleteFunc(slices.Clone(policy.Allow), func(text string) bool {
		return strings.HasPrefix(text, string(grant.Expose)+"=") // or it would take the host's port
	})
	return policy, fmt.Sprintf("%q", []any{
		policy.Shell, policy.Allow, policy.EgressAllow, policy.CellEnv, policy.Preload,
		fmt.Sprint(onShared, policy.Commands, policy.OwnWorkspace, policy.Network),
	})
}

// originFor returns the value for policy's Origin, which may be nil.
func (p *local) originFor(policy cellrunner.Config, onShared bool) *cellrunner.Sandbox {
	// A library's server has one sandbox, which keeps a template of its own.
	if p.config.Library || !language.Named(policy.Language).CanFork() || policy.Engine == warmbox.EngineKern || policy.Image != "" {
		return nil
	}
	policy, key := p.originPolicy(policy, onShared)
	o := &p.origins
	o.mu.Lock()
	found, isKnown := o.byKey[key]
	if !isKnown && !o.closed {
		o.makeRoom()
		found = &origin{custom: len(policy.CellEnv) > 0 || !slices.Equal(policy.Preload, p.config.Sandbox.Preload), used: time.Now()}
		found.open = sync.OnceValue(func() *cellrunner.Sandbox { return p.openOrigin(policy) })
		o.byKey[key] = found
	}
	// Variables are often one sandbox's own, and then a template would only double its cost.
	if o.closed || !isKnown && len(policy.CellEnv) > 0 {
		o.mu.Unlock()
		return nil
	}
	found.used, found.wanted = time.Now(), true
	o.mu.Unlock()

	sandbox := found.open()
	if sandbox == nil {
		o.drop(func(other *origin) bool { return other == found }) // the next need tries again
	}
	return sandbox
}

// openOrigin is waited for by origins.close, by way of origin.open.
func (p *local) openOrigin(policy cellrunner.Config) *cellrunner.Sandbox {
	sandbox, err := cellrunner.Open(p.ctx, policy)
	if err != nil {
		if p.ctx.Err() == nil {
			p.config.Logger.Warn("there is no template, so boxes start more slowly", "error", err)
		}
		return nil
	}
	p.origins.work.Go(func() {
		for _, note := range sandbox.StartTemplate(p.ctx) {
			p.config.Logger.Warn("a module is left out of the template", "warning", note)
		}
	})
	return sandbox
}

// startOrigins has the modules of --preload imported before the first request. Spares start their own origin.
func (p *local) startOrigins() {
	if len(p.config.Sandbox.Preload) == 0 {
		return
	}
	start := func(policy cellrunner.Config, onShared bool) {
		if !onShared && p.useBase(&policy) != nil { // the first request hears why
			return
		}
		p.originFor(policy, onShared)
	}
	p.origins.work.Go(func() {
		start(p.specs[0].apply(p.config.Sandbox), p.config.allShareOneWorkspace())
		if policy, _, err := p.ceiling.policyFor(Settings{}); err == nil && !policy.Untrusted {
			start(policy, false)
		}
	})
}

// makeRoom is called with o.mu held. What users have chosen goes before what the server has.
func (o *origins) makeRoom() {
	if o.byKey == nil {
		o.byKey = map[string]*origin{}
	} else if len(o.byKey) < maxOrigins {
		return
	}
	var first *origin
	for _, each := range o.byKey {
		if first == nil || each.goesBefore(first) {
			first = each
		}
	}
	o.dropLocked(func(other *origin) bool { return other == first })
}

func (a *origin) goesBefore(b *origin) bool {
	switch {
	case a.wanted != b.wanted:
		return b.wanted
	case a.custom != b.custom:
		return a.custom
	}
	return a.used.Before(b.used)
}

func (o *origins) dropIdle(now time.Time) {
	o.drop(func(each *origin) bool { return each.custom && now.Sub(each.used) > originIdle })
}

// drop closes the origins that are picked. The boxes that came from them go on.
func (o *origins) drop(picked func(*origin) bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.dropLocked(picked)
}

func (o *origins) dropLocked(picked func(*origin) bool) {
	for key, each := range o.byKey {
		if !picked(each) {
			continue
		}
		delete(o.byKey, key)
		if each.wanted {
			o.work.Go(func() {
				if sandbox := each.open(); sandbox != nil {
					_ = sandbox.Close() // it holds nothing of a user's
				}
			})
		}
	}
}

// close comes after the pool's context has ended.
func (o *origins) close() {
	o.mu.Lock()
	o.closed = true
	o.dropLocked(func(*origin) bool { return true })
	o.mu.Unlock()
	o.work.Wait()
}
