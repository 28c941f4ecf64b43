package warmbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/workspace"
)

// PathGrant is a file or folder of the host that has been checked. Only ResolvePath makes one.
type PathGrant struct {
	Path     string // the real path, to show to the person who grants it
	ReadOnly bool

	links []reaper.Link // those passed on the way to Path
	file  fs.FileInfo   // what Path was when it was checked
}

// ResolvePath checks a path as CheckSource does, and records where it leads now.
func ResolvePath(path string, readOnly bool) (PathGrant, error) {
	resolved, links, err := access.ResolveMount(path, readOnly)
	if err != nil {
		return PathGrant{}, err
	}
	file, err := os.Lstat(resolved)
	if err != nil {
		return PathGrant{}, access.Refusef("%s cannot be used: %v", path, err)
	}
	return PathGrant{Path: resolved, ReadOnly: readOnly, links: links, file: file}, nil
}

// reach is what a launcher's boxes may see and change of the user's files. It never changes: a
// grant makes a new one.
type reach struct {
	workspace string   // where that is now; see FollowWorkspace
	hidden    []string // host paths to show as empty
	allowed   []PathGrant
	grants    []plan.Grant // one for each path, a named workspace included
	writable  []string
	guarded   []string      // host paths to keep read-only wherever a box could write them
	programs  []string      // those of guarded that are this program and the interpreters
	passed    []reaper.Link // the links on the way to all of it, each with the real path that it led to
	warnings  []string
}

// pathState is a launcher's reach, and the boxes that must follow it.
type pathState struct {
	mu    sync.Mutex // held while running boxes are widened; taken before a boxFiles' lock
	now   *reach
	boxes map[*Box]struct{}
}

func (s *pathState) current() *reach {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.now
}

// with returns r with one more grant, or r itself if it has that already.
func (r *reach) with(g PathGrant, p *Policy) (*reach, error) {
	if slices.ContainsFunc(r.allowed, func(have PathGrant) bool {
		return have.Path == g.Path && have.ReadOnly == g.ReadOnly && slices.Equal(have.links, g.links) && os.SameFile(have.file, g.file)
	}) {
		return r, nil
	}
	if err := r.check(g, p); err != nil {
		return nil, err
	}
	next := *r
	next.allowed, next.grants = append(slices.Clip(r.allowed), g), slices.Clone(r.grants)
	next.passed = slices.Concat(r.passed, leadingTo(g.Path, g.links))
	merged := plan.Grant{Path: g.Path, ReadOnly: g.ReadOnly && g.Path != p.Workspace, Links: g.links, Repository: !g.ReadOnly}
	if at := slices.IndexFunc(r.grants, func(have plan.Grant) bool { return have.Path == g.Path }); at >= 0 {
		have := r.grants[at]
		merged.ReadOnly, merged.Repository = merged.ReadOnly && have.ReadOnly, merged.Repository || have.Repository
		merged.Links = slices.Concat(have.Links, g.links)
		next.grants = slices.Delete(next.grants, at, at+1)
	}
	next.grants = append(next.grants, merged)
	next.hideCredentials(g.Path, !g.ReadOnly)
	if !g.ReadOnly && !slices.Contains(r.writable, g.Path) {
		guarded, warnings := plan.FindGuarded([]string{g.Path}, nil)
		next.writable, next.guarded = append(slices.Clip(r.writable), g.Path), slices.Concat(r.guarded, guarded)
		next.warnings = slices.Concat(next.warnings, slices.DeleteFunc(warnings, func(w string) bool { return slices.Contains(r.warnings, w) }))
	}
	return &next, nil
}

// hideCredentials is called for each path that boxes are given, before r is shared. A folder that cells
// have been able to write is not refused for the credentials in it, so those are hidden.
func (r *reach) hideCredentials(path string, writable bool) {
	if hostdirs.IsScratch(path) {
		return
	}
	for _, found := range access.CredentialsIn(path) {
		// A link shows nothing that the box would not see anyway.
		if hostfs.RealPath(found) == found && !slices.Contains(r.hidden, found) {
			r.hidden = append(slices.Clip(r.hidden), found)
			r.warnings = append(slices.Clip(r.warnings), fmt.Sprintf("%q may give access to other systems, so the sandbox sees it as empty. "+
				"If it is not yours, a cell made it: remove it outside the sandbox.", found))
		}
	}
	if writable && hostfs.IsDir(path) {
		access.RememberWritten(path)
	}
}

func (r *reach) check(g PathGrant, p *Policy) error {
	if now, err := os.Lstat(g.Path); err != nil || g.file == nil || !os.SameFile(now, g.file) || hostfs.RealPath(g.Path) != g.Path {
		return access.Refusef("%s was moved or replaced after it was checked; allow it again", g.Path)
	}
	if len(r.grants) >= maxMounts {
		return access.Refusef("%d paths are allowed already, which is the limit; allow a folder that holds them", maxMounts)
	}
	for _, link := range g.links {
		if hostfs.WithinAny(link.Path, r.writable...) {
			return errCellsLink(link.Path, g.Path)
		}
	}
	if g.ReadOnly {
		return nil
	}
	if err := checkLinks(r.passed, g.Path); err != nil {
		return err
	}
	guarded := slices.Concat(r.guarded, r.hidden)
	if p.DepsReadOnly {
		guarded = append(guarded, filepath.Join(p.Workspace, layout.Deps))
	}
	holds := func(dir string) bool {
		return hostfs.Within(g.Path, dir) && !hostfs.Within(p.Workspace, dir) && !slices.Contains(layout.SystemDirs(), dir)
	}
	if slices.ContainsFunc(guarded, holds) || slices.ContainsFunc(workspace.PathElements(g.Path), workspace.IsGitName) {
		return access.Refusef("%s stays read-only, since programs outside the sandbox run or trust what is in it; allow another folder", g.Path)
	}
	return nil
}

// leadingTo returns links, each with the real path at the end of the way as its target.
func leadingTo(path string, links []reaper.Link) []reaper.Link {
	return convert(links, func(link reaper.Link) reaper.Link { return reaper.Link{Path: link.Path, To: path} })
}

// checkLinks refuses a link of leadingTo's that leaves the writable folder that it is in.
func checkLinks(passed []reaper.Link, writable ...string) error {
	for _, link := range passed {
		for _, dir := range writable {
			if hostfs.Within(link.Path, dir) && !hostfs.Within(link.To, dir) {
				return errCellsLink(link.Path, link.To)
			}
		}
	}
	return nil
}

func errCellsLink(link, to string) error {
	return access.Refusef("%s is a link that a cell could have made; if you mean %s, give that path", link, to)
}

// AllowPath shows a file or folder at its real path, and through the links that led to it, in the
// boxes that are running and in later ones. A writable folder gets the workspace's guards. A
// read-only one is so even inside a writable one, until that very path is allowed for writing.
//
// It refuses a path that was reached through a link that a box could have made.
func (l *Launcher) AllowPath(ctx context.Context, grant PathGrant) error {
	l.paths.mu.Lock()
	defer l.paths.mu.Unlock()
	next, err := l.paths.now.with(grant, &l.policy)
	if err != nil {
		return err
	}
	boxes := slices.Collect(maps.Keys(l.paths.boxes))
	errs := make([]error, len(boxes))
	var widening sync.WaitGroup
	for i, b := range boxes {
		widening.Go(func() { errs[i] = b.follow(ctx, next) })
	}
	widening.Wait()
	failed := slices.IndexFunc(errs, func(err error) bool { return err != nil && !errors.Is(err, errEnded) })
	if failed >= 0 && !slices.Contains(errs, nil) {
		return errs[failed]
	}
	l.paths.now = next // a mount cannot be taken back from the boxes that have it
	if failed >= 0 {
		return fmt.Errorf("it is allowed, but one running box has it only after a restart: %w", errs[failed])
	}
	return nil
}

// Writable returns the host's paths that boxes can change, with those of Policy.WillWrite. Unlike
// Paths, it leaves none out for what a cell has put there.
func (l *Launcher) Writable() []string {
	return slices.Concat(l.paths.current().writable, l.policy.WillWrite)
}

// Paths returns the grants in force, for another launcher to be given.
func (l *Launcher) Paths() []PathGrant {
	var paths []PathGrant
	for _, g := range l.paths.current().allowed {
		// An editor may have replaced the file since. A link in its place is left out.
		if again, err := ResolvePath(g.Path, g.ReadOnly); err == nil && again.Path == g.Path {
			paths = append(paths, again)
		}
	}
	return paths
}

// track gives a new box what was allowed while it started, and then all that follows.
func (s *pathState) track(ctx context.Context, b *Box) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := b.follow(ctx, s.now); err != nil && !errors.Is(err, errEnded) {
		return err
	}
	s.boxes[b] = struct{}{}
	return nil
}

func (s *pathState) forget(b *Box) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.boxes, b)
}
