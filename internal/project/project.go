package project

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// handOverTime is how long a kernel's own grants wait for the process that replaces it.
const handOverTime = 5 * time.Minute

// Project is the [cellrunner.GrantStore] of one folder's project. It is safe for concurrent use.
type Project struct {
	root  grant.Root
	check func(Setting) error

	mu   sync.Mutex
	once []cellrunner.StoredGrant // for the life of the kernel
}

// Open finds the project of dir, or takes dir itself if it is in none. check says why a setting in the
// project's file cannot be used.
func Open(dir string, check func(Setting) error) (*Project, error) {
	root, err := grant.FindProject(dir)
	return &Project{root: root, check: check}, err
}

// Dir returns the project's folder.
func (p *Project) Dir() string { return p.root.Dir }

// Load returns the trusted file's grants, then the recorded ones, then the kernel's own.
func (p *Project) Load() (grants []cellrunner.StoredGrant, warnings []string) {
	if p.root.Warning != "" {
		warnings = append(warnings, p.root.Warning)
	}
	r, err := p.read()
	if err != nil {
		warnings = append(warnings, fmt.Sprintf("No recorded grant applies: %v.", err))
	}
	f, err := p.trustedFile(r)
	if err != nil {
		warnings = append(warnings, err.Error())
	} else if f != nil {
		grants = r.Trusted.Grants
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Concat(grants, r.Grants, p.once), warnings
}

// Recorded returns the grants that Add has stored for good.
func (p *Project) Recorded() ([]cellrunner.StoredGrant, error) {
	r, err := p.read()
	return r.Grants, err
}

// Add stores a grant, in place of one that it repeats.
func (p *Project) Add(g cellrunner.StoredGrant, always bool) error {
	added, _ := grant.Parse(g.Grant)
	isRepeated := func(stored cellrunner.StoredGrant) bool {
		old, _ := grant.Parse(stored.Grant)
		return old == added || added.IsLimit() && old.Kind == added.Kind
	}
	if always {
		err := p.update(func(r *record) error {
			r.Grants = append(slices.DeleteFunc(r.Grants, isRepeated), g)
			return nil
		})
		if err != nil {
			return err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.once = slices.DeleteFunc(p.once, isRepeated)
	if !always {
		p.once = append(p.once, g)
	}
	return nil
}

// Allow checks a grant and records it. A path must be absolute. It returns what cells may then do.
func (p *Project) Allow(g grant.Grant) (lets string, err error) {
	var place warmbox.PathGrant
	switch {
	case g.IsPath():
		place, err = warmbox.ResolvePath(g.Value, g.Kind == grant.Read)
	case g.Kind == grant.Project:
		err = p.root.Check()
		if err == nil {
			place, err = warmbox.ResolvePath(p.root.Dir, false)
		}
	}
	if err != nil {
		return "", fmt.Errorf("cannot allow %s: %w", g, err)
	}
	return g.Lets(showable(place.Path)), p.Add(cellrunner.StoredGrant{Grant: g.String(), Place: place.Path}, true)
}

// ErrNotRecorded is Revoke's error for a grant that is not there.
var ErrNotRecorded = errors.New("no such grant is recorded")

// Revoke removes the recorded grants of a kind that have value, or all of that kind if value is "".
// It returns those that it removed.
func (p *Project) Revoke(kind grant.Kind, value string) (removed []string, err error) {
	err = p.update(func(r *record) error {
		r.Grants = slices.DeleteFunc(r.Grants, func(stored cellrunner.StoredGrant) bool {
			g, _ := grant.Parse(stored.Grant)
			matches := g.Kind == kind && (cmp.Or(value, g.Value) == g.Value || value == stored.Place)
			if matches {
				removed = append(removed, stored.Grant)
			}
			return matches
		})
		if len(removed) == 0 {
			return ErrNotRecorded
		}
		return nil
	})
	return removed, err
}

// HandOver leaves the kernel's own grants for the process that Jupyter starts to restart it.
// kernel is a secret that both processes know.
func (p *Project) HandOver(kernel string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.once) == 0 {
		return nil
	}
	path, err := p.handOverPath(kernel)
	if err != nil {
		return err
	}
	return writeRecord(path, record{Project: p.root.Dir, Grants: p.once})
}

// TakeOver takes what HandOver left, if it did so a moment ago.
func (p *Project) TakeOver(kernel string) error {
	path, err := p.handOverPath(kernel)
	if err != nil {
		return nil // with no data folder, nothing was left
	}
	info, err := os.Stat(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	r, err := readRecord(path)
	if time.Since(info.ModTime()) < handOverTime {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.once = r.Grants
	}
	return errors.Join(err, os.Remove(path))
}

func (p *Project) handOverPath(kernel string) (string, error) {
	return grant.StorePath(p.root.Dir+"\x00"+kernel, ".restart")
}
