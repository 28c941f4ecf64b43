package engine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// kernMisreads reports whether kern would take path, or a folder above it, for another one, which
// it might then create. It reads arguments as UTF-8, and trims the fields of --mount.
func kernMisreads(path string) bool {
	return !utf8.ValidString(path) || strings.Contains(path, ":") && hasTrailingSpace(path)
}

func hasTrailingSpace(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool { return strings.TrimRightFunc(name, unicode.IsSpace) != name })
}

// volumeFlags returns the flags for mounts. Only --mount takes
// a colon, and kern follows it after every --volume, so from its first use on it keeps the order.
func volumeFlags(mounts []reaper.Mount) (flags []string) {
	quote := func(field string) string { return `"` + strings.ReplaceAll(field, `"`, `""`) + `"` }
	late := false
	for _, m := range mounts {
		late = late || strings.Contains(m.Source+m.Target, ":")
		flag, value, suffix := "--volume", m.Source+":"+m.Target, ":ro"
		if strings.Contains(m.Source+m.Target, ":") || late && !hasTrailingSpace(m.Source+"/"+m.Target) {
			flag, value, suffix = "--mount", "type=bind,"+quote("src="+m.Source)+","+quote("dst="+m.Target), ",ro"
		}
		if m.ReadOnly {
			value += suffix
		}
		flags = append(flags, flag, value)
	}
	return flags
}

// splitAtMountPoints makes up for kern's binds, which are not recursive: the kernel refuses them
// for a folder with a mount inside, such as /usr under WSL2. A system folder, which the reaper may
// need, is bound piece by piece instead, without those mounts.
func (e *kernEngine) splitAtMountPoints(p *plan.Plan) error {
	for i := 0; i < len(p.Mounts); i++ {
		m := p.Mounts[i]
		if mountInside(m.Source, e.points) == "" || !hostfs.WithinAny(m.Target, layout.SystemDirs()...) || !m.ReadOnly || hostfs.WithinAny(m.Source, p.Writable...) {
			continue
		}
		p.Mounts = slices.Delete(p.Mounts, i, i+1)
		i--
		for _, entry := range hostfs.EntriesOf(m.Source, 0) {
			source, target := filepath.Join(m.Source, entry.Name()), filepath.Join(m.Target, entry.Name())
			if to, err := os.Readlink(source); err == nil {
				p.Links = append(p.Links, reaper.Link{Path: target, To: to})
			} else if err := p.Add(plan.Mount{Source: source, Target: target, ReadOnly: true}); err != nil {
				return err
			}
		}
	}
	return nil
}

// mountInside returns one of points that is below dir, or "".
func mountInside(dir string, points []string) string {
	for _, point := range points {
		if point != dir && hostfs.Within(point, dir) {
			return point
		}
	}
	return ""
}

// sortMounts parts what kern mounts from what the host adds afterwards: that which kern would
// misread or fail to bind, that which its folders in memory would hide, and all inside those.
func (e *kernEngine) sortMounts(p *plan.Plan, skeleton string) (early, late []reaper.Mount) {
	return partMounts(p, skeleton, p.InMemory(), func(m reaper.Mount) bool {
		return kernMisreads(m.Source) || kernMisreads(m.Target) || mountInside(m.Source, e.points) != ""
	})
}

// sortLinks parts the links in the root, which go in the skeleton, from those in memory.
func sortLinks(p *plan.Plan) (inRoot, inMemory []reaper.Link) {
	for _, link := range p.Links {
		if hostfs.WithinAny(link.Path, p.InMemory()...) {
			inMemory = append(inMemory, link)
		} else {
			inRoot = append(inRoot, link)
		}
	}
	return inRoot, inMemory
}
