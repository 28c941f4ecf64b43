package plan

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Extra is what a grant adds to a box beside the user's files. Its mounts are read-only, and have
// real paths as their sources.
type Extra struct {
	Mounts []Mount
	Links  []reaper.Link
	Env    []string // NAME=value
}

// Show adds a read-only mount.
func (e *Extra) Show(source, target string) {
	e.Mounts = append(e.Mounts, Mount{Source: source, Target: target, ReadOnly: true})
}

// AddExtras adds the mounts and links of each. A source that has gone since it was allowed is left out,
// so that boxes still start.
func (p *Plan) AddExtras(extras []Extra) error {
	for _, extra := range extras {
		for _, m := range extra.Mounts {
			if err := p.Add(m); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		p.Links = slices.Concat(p.Links, extra.Links)
	}
	return nil
}
