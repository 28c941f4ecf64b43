package plan

import (
	"slices"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Change is what to add to a running box in one step.
type Change struct {
	Mounts []Bind
	Links  []reaper.Link
	Move   []string // mounts that Mounts would hide, and that must come back on top of them
}

// Outermost returns the mounts that lie in no other of c.
func (c Change) Outermost() []Bind {
	return slices.DeleteFunc(slices.Clone(c.Mounts), func(m Bind) bool {
		return slices.ContainsFunc(c.Mounts, func(other Bind) bool { return other.Target != m.Target && hostfs.Within(m.Target, other.Target) })
	})
}

// Anchor returns the target of the mount that holds dir. Processes that started there stay in that
// mount, whatever is later mounted over it.
func (p *Plan) Anchor(dir string) string {
	inner, _ := holder(p.plain(), dir)
	return inner.Target
}

func (p *Plan) plain() []Mount {
	mounts := make([]Mount, len(p.Mounts))
	for i, m := range p.Mounts {
		mounts[i] = m.plain()
	}
	return mounts
}

func (b Bind) plain() Mount { return Mount{Source: b.Source, Target: b.Target, ReadOnly: b.ReadOnly} }

// ChangesTo returns the steps that give a box of plan p what next has, which has more grants.
// The box's anchor stays in sight, so that ".." from its first folder finds the grant.
func (p *Plan) ChangesTo(next *Plan, anchor string) ([]Change, error) {
	old, now := p.plain(), next.plain()
	whole := &Plan{Mounts: slices.Clone(next.Mounts), Layer: next.Layer}
	// What was read-only in a writable folder has no mount once it is writable, so one must cover it.
	for _, m := range old {
		if around, inside := holder(now, m.Target); m.ReadOnly && slices.Contains(next.Writable, m.Source) && inside && !around.ReadOnly {
			if err := whole.Add(Mount{Source: m.Source, Target: m.Target}); err != nil {
				return nil, err
			}
		}
	}
	var inner, outer Change
	var innerTops, outerTops []string
	for _, m := range whole.Mounts {
		change, tops := &outer, &outerTops
		if hostfs.Within(m.Target, anchor) {
			change, tops = &inner, &innerTops
		}
		if m.Target == anchor || !hostfs.WithinAny(m.Target, *tops...) && p.shows(m) {
			continue
		}
		change.Mounts, *tops = append(change.Mounts, m), append(*tops, m.Target)
		if hostfs.Within(anchor, m.Target) {
			outer.Move = []string{anchor}
		}
	}
	if outer.Move != nil { // until the move, the anchor's place needs its guards too
		for _, m := range whole.Mounts {
			if hostfs.Within(m.Target, anchor) {
				outer.Mounts = append(outer.Mounts, m)
			}
		}
	}
	outer.Links = slices.DeleteFunc(slices.Clone(next.Links), func(link reaper.Link) bool {
		// The old path of a moved workspace is a mount still, or a link that leads to one.
		return slices.ContainsFunc(p.Links, func(have reaper.Link) bool { return have.Path == link.Path }) ||
			slices.ContainsFunc(old, func(m Mount) bool { return m.Target == link.Path })
	})
	return slices.DeleteFunc([]Change{inner, outer}, func(c Change) bool { return len(c.Mounts)+len(c.Links) == 0 }), nil
}

// shows reports whether p has that mount, of that very file, wherever the host has moved it since.
func (p *Plan) shows(m Bind) bool {
	return slices.ContainsFunc(p.Mounts, func(have Bind) bool {
		have.Source = m.Source
		return have == m
	})
}
