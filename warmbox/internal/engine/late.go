package engine

import (
	"os"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// partMounts parts what an engine mounts from what the host adds before the command starts: that which
// is in one of the folders added, that which the engine cannot mount, that which comes from a layer,
// and all inside those. Until then, a harmless mount keeps the place of one from a layer.
func partMounts(p *plan.Plan, skeleton string, added []string, cannot func(reaper.Mount) bool) (early, late []reaper.Mount) {
	for _, m := range p.WireMounts() {
		standIn := reaper.Mount{Source: os.DevNull, Target: m.Target, ReadOnly: true, Covered: true}
		switch {
		case hostfs.WithinAny(m.Target, added...) || cannot(m):
		case !p.Layer.Holds(m.Source):
			early = append(early, m)
			continue
		case hostfs.IsDir(m.Source):
			standIn.Source = skeleton + "/sys"
			fallthrough
		default:
			early = append(early, standIn)
		}
		added, late = append(added, m.Target), append(late, m)
	}
	return early, late
}
