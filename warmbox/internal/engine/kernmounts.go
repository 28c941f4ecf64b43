package engine

import (
	"fmt"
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

// movedDir holds what belongs under /tmp or HOME. kern mounts those two last, which would hide it,
// so the reaper links to it from there.
const movedDir = layout.Own + "/moved"

// kernMisreads reports whether kern would take path, or a folder above it, for another one, which
// it might then create. It reads arguments as UTF-8, and trims the fields of --mount.
func kernMisreads(path string) bool {
	return !utf8.ValidString(path) || strings.Contains(path, ":") && hasTrailingSpace(path)
}

func hasTrailingSpace(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool { return strings.TrimRightFunc(name, unicode.IsSpace) != name })
}

// volumeFlags returns the flags for mounts, whose targets are as kern is to make them. Only --mount takes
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
// for a folder with a mount inside, such as /usr under WSL2. A read-only folder is bound piece by
// piece instead, without those mounts.
func (e *kernEngine) splitAtMountPoints(p *plan.Plan) error {
	for i := 0; i < len(p.Mounts); i++ {
		m := p.Mounts[i]
		inner := mountInside(m.Source, e.points)
		if inner == "" {
			continue
		}
		if !m.ReadOnly || hostfs.WithinAny(m.Source, p.Writable...) {
			return fmt.Errorf("kern cannot mount %s, because another file system is mounted inside it at %s: use --engine builtin",
				m.Source, inner)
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

func relocate(target string) string {
	if hostfs.WithinAny(target, reaper.TmpDir, reaper.HomeDir) {
		return movedDir + target
	}
	return target
}

func relocateLinks(links []reaper.Link) []reaper.Link {
	moved := slices.Clone(links)
	for i := range moved {
		moved[i].Path = relocate(moved[i].Path)
	}
	return moved
}

// linksToMoved returns a link for each entry of /tmp and HOME that leads to something relocated.
func linksToMoved(p *plan.Plan) []reaper.Link {
	var links []reaper.Link
	add := func(target string) {
		for _, dir := range []string{reaper.TmpDir, reaper.HomeDir} {
			if rest, found := strings.CutPrefix(target, dir+"/"); found {
				first, _, _ := strings.Cut(rest, "/")
				if link := (reaper.Link{Path: dir + "/" + first, To: movedDir + dir + "/" + first}); !slices.Contains(links, link) {
					links = append(links, link)
				}
			}
		}
	}
	for _, m := range p.Mounts {
		add(m.Target)
	}
	for _, link := range p.Links {
		add(link.Path)
	}
	return links
}

// kernCanMount reports whether kern can bind all that c names. points are the host's mount points.
func kernCanMount(c *Config, points []string) bool {
	return !slices.ContainsFunc(c.Writable, func(dir string) bool { return mountInside(dir, points) != "" }) &&
		!slices.ContainsFunc(slices.Concat(c.Writable, c.Guarded), kernMisreads) &&
		!slices.ContainsFunc(c.Mounts, func(m plan.Mount) bool { return kernMisreads(m.Source) || kernMisreads(m.Target) })
}
