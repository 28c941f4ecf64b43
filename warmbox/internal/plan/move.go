package plan

import (
	"slices"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Move is the renaming of a folder of the host. Its methods change no slice that they are given.
type Move struct{ From, To string }

// Path returns where path is after the move.
func (m Move) Path(path string) string {
	if hostfs.Within(path, m.From) {
		return rebase(path, m.From, m.To)
	}
	return path
}

// Paths is Path for each of a list.
func (m Move) Paths(paths []string) []string {
	paths = slices.Clone(paths)
	for i, path := range paths {
		paths[i] = m.Path(path)
	}
	return paths
}

// Grants returns the grants after the move. One of the folder itself leaves a link at its old path.
func (m Move) Grants(grants []Grant) []Grant {
	grants = slices.Clone(grants)
	for i, g := range grants {
		if g.Path == m.From {
			// A folder that is moved back takes the place of its link.
			links := slices.DeleteFunc(slices.Clone(g.Links), func(link reaper.Link) bool { return link.Path == m.To })
			grants[i].Links = append(links, reaper.Link{Path: m.From, To: m.To})
		}
		grants[i].Path = m.Path(g.Path)
	}
	return grants
}

// Move points r at a workspace that the host has moved, along with the mounts and interpreters in it.
func (r *Request) Move(to string) {
	m := Move{From: r.Workspace, To: to}
	r.Workspace, r.Mounts, r.Interpreters = to, slices.Clone(r.Mounts), slices.Clone(r.Interpreters)
	for i, mount := range r.Mounts {
		r.Mounts[i].Source = m.Path(mount.Source)
	}
	for i, found := range r.Interpreters {
		moved := *found
		moved.Paths, moved.Prefixes = m.Paths(found.Paths), m.Paths(found.Prefixes)
		moved.Links = slices.DeleteFunc(slices.Clone(found.Links), func(link reaper.Link) bool { return hostfs.Within(link.Path, m.From) })
		r.Interpreters[i] = &moved
	}
}
