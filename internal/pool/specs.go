package pool

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/kernelspec"
)

// Spec is a kind of kernel that a pool offers.
type Spec struct {
	kernelspec.Spec
	language *language.Language
}

// findSpecs offers the policy's language, which must be usable, and each other that is. It also fills in
// the defaults of the policy that the pool needs. It returns a sandbox with that policy, for the caller to close.
func (p *local) findSpecs(ctx context.Context) (*cellrunner.Sandbox, error) {
	policy := &p.config.Sandbox
	probe, err := p.tryPolicy(ctx, *policy)
	if err != nil {
		return nil, err
	}
	filled := probe.Config()
	policy.Language, policy.MaxTimeout, policy.MaxOutput, policy.GrantDir = filled.Language, filled.MaxTimeout, filled.MaxOutput, filled.GrantDir

	for _, l := range language.All() {
		if err := p.offer(ctx, l, probe); err != nil {
			return nil, errors.Join(err, probe.Close())
		}
	}
	return probe, nil
}

// offer adds a language's spec if it is usable. It is an error if it is not, and the operator asked for it.
func (p *local) offer(ctx context.Context, l *language.Language, probe *cellrunner.Sandbox) (err error) {
	policy, spec := &p.config.Sandbox, Spec{language: l}
	spec.Spec, err = kernelspec.New(l.Name, "kern-kernel")
	if err != nil {
		return err
	}
	spec.Metadata["debugger"] = probe.CanDebug(cellrunner.Language(l.Name), policy.Setup)
	if l.Name == string(policy.Language) {
		p.specs = slices.Insert(p.specs, 0, spec)
		return nil
	} else if p.config.Library { // whose kernels need no spec, and which must start fast
		return nil
	}
	sandbox, err := p.tryPolicy(ctx, spec.apply(*policy))
	if err == nil {
		p.specs = append(p.specs, spec)
		return sandbox.Close()
	} else if l.Warm() && *policy.Interpreter(cellrunner.Language(l.Name)) != "" {
		return err
	}
	return nil
}

// tryPolicy checks a policy and finds its interpreter, without starting a box.
func (p *local) tryPolicy(ctx context.Context, policy cellrunner.Config) (*cellrunner.Sandbox, error) {
	policy.Setup, policy.Prewarm = "", min(policy.Prewarm, 0)
	return p.openSandbox(ctx, policy)
}

// apply returns the policy for one kernel of this kind.
func (s Spec) apply(policy cellrunner.Config) cellrunner.Config {
	if language.Named(policy.Language).Preloader() != s.language.Preloader() {
		policy.Preload = nil
	}
	policy.Language = cellrunner.Language(s.language.Name)
	policy.Rollback = policy.Rollback && s.language.HasCheckpoints()
	policy.Commands = policy.Commands || s.language.Shell != nil
	// The pool keeps whole kernels as spares. Only an ephemeral kernel uses up a box for each cell.
	if !policy.Ephemeral {
		policy.Prewarm = 0
	}
	return policy
}

// Aliases returns the spec under each name that other programs' kernels of its language have. Some
// clients ask only for a name that is listed.
func (s Spec) Aliases() (aliases []Spec) {
	for _, name := range s.language.StockKernels {
		alias := s
		alias.Name, alias.DisplayName = name, s.DisplayName+" as "+name
		alias.Metadata = maps.Clone(s.Metadata)
		alias.Metadata["alias_of"] = s.Name
		aliases = append(aliases, alias)
	}
	return aliases
}

// answersTo also takes the names that existing notebooks ask for.
func (s Spec) answersTo(name string) bool {
	return name == s.Name || name == s.Language || name == s.language.Name || slices.Contains(s.language.StockKernels, name)
}

func (p *local) Specs() []Spec { return slices.Clone(p.specs) }

func (p *local) Spec(name string) (Spec, error) {
	var names []string
	for _, spec := range p.specs {
		if spec.answersTo(cmp.Or(name, p.specs[0].Name)) {
			return spec, nil
		}
		names = append(names, spec.Name)
	}
	return Spec{}, refuse(NoSpec, "There is no kernelspec %.100q. This server has %s.", name, strings.Join(names, ", "))
}
