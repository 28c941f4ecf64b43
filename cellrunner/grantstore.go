package cellrunner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/supply"
	"github.com/kern-kernel/kern-kernel/internal/grant"
)

// Audience says who reads a sandbox's messages, and so how they word the way to a grant.
type Audience string

// The audiences. The empty one is the person who chose the sandbox's settings.
const (
	// AudienceNotebook can type cells, and has nowhere to type a flag.
	AudienceNotebook Audience = "notebook"
	// AudienceGuest is a model or a remote client, which cannot grant.
	AudienceGuest Audience = "guest"
)

// GrantStore keeps what a person has allowed, out of every box's reach. It is for a sandbox with one
// kernel: a restart that finds a grant revoked ends all of the sandbox's boxes.
type GrantStore interface {
	// Load is called at Open and at each restart. The warnings are for the user.
	Load() (grants []StoredGrant, warnings []string)
	// Add stores a grant: for good if always is set, and otherwise for the life of this kernel.
	Add(g StoredGrant, always bool) error
	// Review describes the project's kern-kernel.toml, for "%kern trust". approve is nil if it is
	// trusted already. Otherwise it trusts the content that was described, and returns a note for the user.
	Review() (description string, approve func() (note string, err error), err error)
}

// StoredGrant is a grant as a person saw it.
type StoredGrant struct {
	// Grant is in the form of Config.Allow, with any path absolute.
	Grant string `json:"grant"`
	// Place is where a path led. The grant does not apply while it leads elsewhere.
	Place string `json:"place,omitempty"`
}

// applyAll gives a new supply its grants. A stored grant that cannot be applied gives only a warning.
func (g *grants) applyAll(ctx context.Context, target *supply.Supply) (warnings []string, err error) {
	g.applying.Lock()
	g.target = target
	g.mu.Lock()
	g.held, g.timeout, g.lateEnv = nil, 0, nil
	g.mu.Unlock()
	g.applying.Unlock()

	var errs []error
	for _, text := range g.cfg.Allow {
		r, err := g.resolveText(text)
		if err == nil {
			err = g.apply(ctx, r)
		}
		errs = append(errs, err)
	}
	return g.applyStored(ctx), errors.Join(errs...)
}

// WritablePaths returns the host's paths that cells can change: the workspace, and the writable mounts
// and grants. What lies there must not steer the caller.
func (c Config) WritablePaths() []string {
	paths := []string{c.Workspace}
	for _, mount := range c.Mounts {
		if !mount.ReadOnly {
			paths = append(paths, mount.Source)
		}
	}
	c, _ = c.complete() // Open reports a bad setting
	return append(paths, (&grants{cfg: &c}).writablePaths()...)
}

// writablePaths returns the real paths that the grants let boxes write. One that is refused now counts too,
// since a cell can bring that about after it has written there. It leaves errors to applyAll.
func (g *grants) writablePaths() []string {
	var all []StoredGrant
	if g.cfg.GrantStore != nil {
		all, _ = g.cfg.GrantStore.Load()
	}
	for _, text := range g.cfg.Allow {
		all = append(all, StoredGrant{Grant: text})
	}
	var paths []string
	for _, entry := range all {
		wanted, _ := grant.Parse(entry.Grant)
		path := entry.Place
		switch {
		case wanted.Kind != grant.Write && wanted.Kind != grant.Project:
			continue
		case path != "":
		case wanted.Kind == grant.Write:
			path = wanted.From(g.cfg.GrantDir).Value
		default:
			root, _ := grant.FindProject(g.cfg.GrantDir)
			path = root.Dir
		}
		if resolved, err := filepath.EvalSymlinks(path); err == nil && path != "" {
			paths = append(paths, resolved)
		}
	}
	return paths
}

func (g *grants) resolveText(text string) (resolvedGrant, error) {
	wanted, err := grant.Parse(text)
	if err != nil {
		return resolvedGrant{}, invalidf("--allow: %w", err)
	}
	return g.resolve(wanted)
}

// applyStored applies those of the store's grants that are not in force yet.
func (g *grants) applyStored(ctx context.Context) (warnings []string) {
	stored, warnings := g.loadStored()
	for _, r := range stored {
		if g.has(r) {
			continue
		}
		if err := g.apply(ctx, r); err != nil {
			warnings = append(warnings, leftOut(err))
		}
	}
	return warnings
}

func (g *grants) loadStored() (usable []resolvedGrant, warnings []string) {
	if g.cfg.GrantStore == nil {
		return nil, nil
	}
	stored, warnings := g.cfg.GrantStore.Load()
	for _, entry := range stored {
		r, err := g.resolveText(entry.Grant)
		if err == nil && r.path.Path != entry.Place {
			err = fmt.Errorf("%s now leads to %s, not %s; if that is right, allow it again", cmp.Or(r.Value, "the project"), r.path.Path, entry.Place)
		}
		if err != nil {
			warnings = append(warnings, leftOut(err))
			continue
		}
		r.stored = true
		usable = slices.DeleteFunc(usable, func(old resolvedGrant) bool { return r.IsLimit() && old.Kind == r.Kind })
		usable = append(usable, r)
	}
	return usable, warnings
}

func leftOut(err error) string {
	return fmt.Sprintf("A grant is left out: %v. `kern-kernel allow --list` shows this project's grants.", err)
}

// anyRevoked reports whether a grant in force has left the store.
func (g *grants) anyRevoked() bool {
	stored, _ := g.loadStored()
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.ContainsFunc(g.held, func(held resolvedGrant) bool {
		return held.stored && !slices.ContainsFunc(stored, held.is)
	})
}

// reloadGrants follows the store at a restart. Boxes can only be widened, so a revoked grant takes a new supply.
func (sb *Sandbox) reloadGrants(ctx context.Context) (warnings []string) {
	if !sb.grants.anyRevoked() {
		return sb.grants.applyStored(ctx)
	}
	warnings, err := sb.openSupply(ctx)
	if err != nil {
		warnings = append(warnings, fmt.Sprintf("The grants may not be as recorded (%v). Shut this kernel down, and start another.", err))
	}
	return warnings
}
