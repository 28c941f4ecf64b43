package cellrunner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/supply"
	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// maxRefusals bounds what a box can make the host remember.
const maxRefusals = 32

// grants is what a sandbox has been allowed, and what it was refused.
type grants struct {
	cfg *Config

	applying sync.Mutex     // held while a grant is applied; taken before mu
	target   *supply.Supply // guarded by applying

	mu       sync.Mutex
	held     []resolvedGrant
	refusals []grant.Grant
	timeout  time.Duration // zero unless it was granted
	lateEnv  map[string]string
	// special is the latest connection that was refused for its address, and specialAt when.
	special   warmbox.Refusal
	specialAt time.Time
}

// resolvedGrant is a grant that has been checked against this machine. It is what a person is shown,
// and exactly that is applied.
type resolvedGrant struct {
	grant.Grant
	path   warmbox.PathGrant // of a path or the project
	stored bool              // it came from Config.GrantStore, and so can be revoked
}

func (r resolvedGrant) lets() string { return r.Lets(r.path.Path) }

func (r resolvedGrant) is(other resolvedGrant) bool {
	return r.Grant == other.Grant && r.path.Path == other.path.Path
}

// resolve returns an error that matches ErrInvalid.
func (g *grants) resolve(wanted grant.Grant) (resolvedGrant, error) {
	r := resolvedGrant{Grant: wanted.From(g.cfg.GrantDir)}
	var err error
	switch r.Kind {
	case grant.Read, grant.Write:
		r.path, err = warmbox.ResolvePath(r.Value, r.Kind == grant.Read)
	case grant.Project:
		r.path, err = resolveProject(g.cfg.GrantDir)
	case grant.Env:
		if _, isSet := os.LookupEnv(r.Value); !isSet {
			err = fmt.Errorf("%s is not set where kern-kernel was started; set it there, and start again", r.Value)
		}
	}
	if err == nil && !grant.IsShowable(r.path.Path) {
		err = fmt.Errorf("it leads to %q, which has a character that cannot be shown", r.path.Path)
	}
	if err != nil {
		return r, invalidf("cannot allow %s: %w", r, err)
	}
	return r, nil
}

func resolveProject(dir string) (warmbox.PathGrant, error) {
	root, err := grant.FindProject(dir)
	if err == nil {
		err = root.Check()
	}
	if err != nil {
		return warmbox.PathGrant{}, err
	}
	return warmbox.ResolvePath(root.Dir, false)
}

// apply widens the running boxes and the later ones.
func (g *grants) apply(ctx context.Context, r resolvedGrant) error {
	g.applying.Lock()
	defer g.applying.Unlock()
	if err := g.widen(ctx, r); err != nil {
		return invalidf("cannot allow %s: %w", r, err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.held = slices.DeleteFunc(g.held, func(old resolvedGrant) bool { return old.IsLimit() && old.Kind == r.Kind })
	g.held = append(g.held, r)
	g.refusals = slices.DeleteFunc(g.refusals, func(refused grant.Grant) bool {
		return r.covers(refused) || r.IsLimit() && refused.Kind == r.Kind
	})
	return nil
}

// widen has what each kind does. Package grant has checked the values.
func (g *grants) widen(ctx context.Context, r resolvedGrant) error {
	launcher := g.target.Launcher()
	switch r.Kind {
	case grant.Project, grant.Read, grant.Write:
		return launcher.AllowPath(ctx, r.path)
	case grant.Connect:
		return launcher.AllowConnect(ctx, r.Value)
	case grant.Expose:
		port, _ := strconv.Atoi(r.Value)
		return launcher.Expose(ctx, port)
	case grant.Env:
		g.passVariable(r.Value)
		return nil
	case grant.Settings:
		defer g.passGrantedVariables()
		return launcher.AllowSettings(ctx)
	case grant.GPU:
		defer g.passGrantedVariables()
		return launcher.AllowGPU(ctx)
	case grant.Memory:
		bytes, _ := units.ParseSize(r.Value)
		defer g.target.RenewSpares() // an interpreter may size its heap as it starts
		return launcher.SetMemory(bytes)
	case grant.Install:
		return g.target.AllowInstall()
	case grant.Timeout:
		g.mu.Lock()
		defer g.mu.Unlock()
		g.timeout, _ = units.ParseDuration(r.Value)
		return nil
	}
	return fmt.Errorf("this version cannot grant %s", r.Kind)
}

// passVariable leaves alone a variable that Config.Env sets.
func (g *grants) passVariable(name string) {
	if value := os.Getenv(name); !g.configSets(name) && g.target.AddEnv(name+"="+value) {
		g.sendLate(name, value)
	}
}

// passGrantedVariables gives running interpreters the variables that the launcher adds to new boxes.
func (g *grants) passGrantedVariables() {
	if running := g.target.RenewSpares(); !running {
		return
	}
	for _, entry := range g.target.Launcher().GrantedEnv() {
		if name, value, _ := strings.Cut(entry, "="); !g.configSets(name) {
			g.sendLate(name, value)
		}
	}
}

func (g *grants) configSets(name string) bool {
	return slices.ContainsFunc(g.cfg.Env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}

func (g *grants) sendLate(name, value string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	late := map[string]string{name: value} // a new map, since a cell may be reading the old one
	maps.Copy(late, g.lateEnv)
	g.lateEnv = late
}

// variablesToSend returns the granted variables that an interpreter may have started without.
func (g *grants) variablesToSend() map[string]string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.lateEnv
}

func (r resolvedGrant) covers(other grant.Grant) bool {
	if r.path.Path == "" {
		return r.Covers(other)
	}
	place := grant.Grant{Kind: grant.Write, Value: r.path.Path}
	if r.Kind == grant.Read {
		place.Kind = grant.Read
	}
	return r.Covers(other) || place.Covers(other)
}

// has reports whether exactly this is in force.
func (g *grants) has(r resolvedGrant) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.ContainsFunc(g.held, r.is)
}

// covers reports whether the grants in force allow all that wanted does. A path must be absolute.
func (g *grants) covers(wanted grant.Grant) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.ContainsFunc(g.held, func(held resolvedGrant) bool { return held.covers(wanted) })
}

// connects is [supply.Options.Connects].
func (g *grants) connects(target string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.ContainsFunc(g.held, func(held resolvedGrant) bool {
		return held.Kind == grant.Connect && (target == "" || held.Covers(grant.Grant{Kind: grant.Connect, Value: target}))
	})
}

// refuseInstall is [supply.Options.RefuseInstall].
func (g *grants) refuseInstall() string {
	lacking := grant.Grant{Kind: grant.Install}
	g.refused(lacking)
	return g.advice(lacking)
}

// refused records that a cell lacked a grant.
func (g *grants) refused(lacking grant.Grant) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if slices.ContainsFunc(g.refusals, func(known grant.Grant) bool { return known.Covers(lacking) }) {
		return
	}
	g.refusals = slices.DeleteFunc(g.refusals, func(known grant.Grant) bool {
		return lacking.Covers(known) || lacking.IsLimit() && known.Kind == lacking.Kind
	})
	if len(g.refusals) < maxRefusals {
		g.refusals = append(g.refusals, lacking)
	}
}

func (g *grants) mayConnect() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.ContainsFunc(g.held, func(held resolvedGrant) bool { return held.Kind == grant.Connect })
}

// connectionRefused records the grant that a look-up or a connection lacked.
func (g *grants) connectionRefused(refusal warmbox.Refusal) {
	if lacking, err := grant.New(grant.Connect, refusal.Target()); err == nil {
		g.refused(lacking)
	}
	if refusal.Reason == warmbox.ReasonSpecialAddress {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.special, g.specialAt = refusal, time.Now()
	}
}

// specialSince returns the zero Refusal unless a connection was refused for its address since then.
func (g *grants) specialSince(then time.Time) warmbox.Refusal {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.specialAt.Before(then) {
		return warmbox.Refusal{}
	}
	return g.special
}

// advice returns a sentence that tells the sandbox's user how to get a grant.
func (g *grants) advice(wanted grant.Grant) string {
	switch audience, stores := g.cfg.Audience, g.cfg.GrantStore != nil; {
	case audience == AudienceGuest:
		return "You cannot allow it yourself: ask whoever started this sandbox to add `" + wanted.Flag() + "`."
	case audience == AudienceNotebook && stores:
		return "To allow it, run `" + wanted.Directive() + "` in a cell."
	case audience == AudienceNotebook:
		return "This kernel takes no grants. If you trust the notebook, change to the ordinary kernel and run `" + wanted.Directive() + "`."
	case stores:
		return "To allow it, add `" + wanted.Flag() + "`, or run `" + wanted.Command() + "` in the notebook's folder."
	}
	return "To allow it, add `" + wanted.Flag() + "`."
}

// list returns the grants in force and the refusals, in the form of Config.Allow.
func (g *grants) list() (held, refused []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	held, refused = []string{}, []string{}
	for _, r := range g.held {
		held = append(held, r.String())
	}
	for _, r := range g.refusals {
		refused = append(refused, r.String())
	}
	return held, refused
}

// timeouts are a cell's time limit, and the most that it may ask for instead.
type timeouts struct{ usual, most time.Duration }

func (g *grants) timeouts() timeouts {
	g.mu.Lock()
	defer g.mu.Unlock()
	return timeouts{cmp.Or(g.timeout, g.cfg.Timeout), max(g.timeout, g.cfg.MaxTimeout)}
}
