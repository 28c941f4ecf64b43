package warmbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/join"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/private"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// boxFiles is what one box sees of the host's files, and the folders on disk that it has to itself.
type boxFiles struct {
	home    *private.Home     // nil if the home is in memory
	temp    *hostdirs.Scratch // nil if /tmp is; the empty workspace of a bare box
	anchor  string            // see plan.Anchor
	started time.Time
	private []plan.Private

	mu      sync.Mutex // held while the box is widened
	request plan.Request
	plan    *plan.Plan // without the engine's own mounts
	reach   *reach     // nil for a box that takes no grants
	patrol  patrol
}

// openReach prepares what the launcher's boxes see of the user's files, and where they start.
func (l *Launcher) openReach(interpreters []*Interpreter) {
	p, found := &l.policy, installations(interpreters)
	r := &reach{workspace: p.Workspace, writable: p.writable(), passed: p.passed, hidden: p.Hide}
	searched := slices.DeleteFunc(p.writable(), func(dir string) bool { return p.OwnWorkspace && dir == p.Workspace })
	r.guarded, r.warnings = plan.FindGuarded(searched, found)
	if !p.OwnWorkspace {
		r.hideCredentials(p.Workspace, p.Layer == nil)
	}
	for _, m := range p.Mounts {
		r.hideCredentials(m.Source, !m.ReadOnly)
	}
	l.unseen = unseenOf(interpreters)
	r.programs, _ = plan.FindGuarded(nil, found)
	r.warnings = append(r.warnings, warningsOf(interpreters)...)
	if !hostdirs.IsScratch(p.Workspace) {
		r.grants = []plan.Grant{{Path: p.Workspace, Links: p.workspaceLinks}}
	}
	l.paths.now, l.paths.boxes, l.dir = r, map[*Box]struct{}{}, WorkspacePath
	if p.RealPaths {
		l.dir = plan.StartDir(plan.Request{
			Workspace: p.Workspace, Mounts: planMounts(p.Mounts), Home: plan.UserHome("", planMounts(p.Mounts)),
			Interpreters: found, Writable: p.writable(), Image: p.Image != "",
		})
	}
}

// openHome opens the workspace's lasting home. Without one, boxes still start.
func (l *Launcher) openHome() {
	var err error
	l.home, err = private.OpenHome(l.policy.Workspace)
	if err != nil {
		l.paths.now.warnings = append(l.paths.now.warnings, fmt.Sprintf("What cells save under ~ is lost at a restart, since there is "+
			"no place to keep it (%v). Set XDG_DATA_HOME to a folder that you can write.", err))
	}
}

// Dir returns the folder that a box's command starts in, which is a name of the workspace.
func (l *Launcher) Dir() string { return l.dir }

// Home returns the host's folder that boxes have as their home, or "" if that is in memory.
func (l *Launcher) Home() string {
	if l.home == nil {
		return ""
	}
	return l.home.Dir
}

// Homes returns the folder that holds the private home of every workspace; see Policy.RealPaths.
func Homes() (string, error) { return private.Homes() }

// DiskUse adds up the files in a folder that boxes write. It follows no link, and complete is false
// if part of the folder is closed or it has very many entries.
func DiskUse(dir string) (size int64, complete bool) { return private.Size(dir) }

// layOut plans a box for c, and makes the folders that it needs on the host. The caller closes the
// first result, and gives the second to the engine.
func (l *Launcher) layOut(request plan.Request, c *Command) (*boxFiles, *plan.Plan, error) {
	f, now := &boxFiles{request: request, started: time.Now()}, l.paths.current()
	// A command with no control socket waits for no code, so its box is in use from the start.
	f.request.OwnWorkspace, f.request.Aliases = l.policy.OwnWorkspace, l.policy.Aliases
	f.request.Dir, f.patrol = l.dir, patrol{used: c.NoControl, tell: l.notices.add}
	if c.Bare {
		f.request.Dir, f.request.Aliases = "/", nil
	} else {
		now.applyTo(&f.request)
		f.reach = now
	}
	err := l.addFolders(f, c)
	if err == nil {
		f.plan, err = plan.New(f.request)
	}
	if err != nil {
		return nil, nil, errors.Join(err, f.close())
	}
	f.private = f.plan.Private
	view := *f.plan
	view.Mounts = slices.Clone(view.Mounts)
	view.Links, err = f.furnish(view.Mounts, view.Links)
	if err != nil {
		return nil, nil, errors.Join(err, f.close())
	}
	f.anchor = view.Anchor(f.request.Dir)
	return f, &view, nil
}

func (r *reach) applyTo(request *plan.Request) {
	request.Grants, request.Writable, request.Guarded, request.Hide = r.grants, r.writable, r.guarded, r.hidden
	if request.Workspace != r.workspace {
		request.Move(r.workspace)
	}
}

// addFolders gives a notebook's box its home and its temporary folders. Cells write the home, so a
// box with more rights than a cell never has it. A bare box gets only an empty workspace.
func (l *Launcher) addFolders(f *boxFiles, c *Command) error {
	if c.Bare {
		var err error
		f.temp, err = hostdirs.NewScratch("workspace")
		if err == nil {
			f.request.Workspace = hostfs.RealPath(f.temp.Path)
		}
		return err
	}
	if !l.policy.RealPaths {
		return nil
	}
	if layer := l.policy.Layer; layer != nil {
		if !c.Setup {
			f.request.Home = plan.UserHome(layer.files.Home(), planMounts(l.policy.Mounts))
		}
		return nil
	}
	var err error
	f.temp, err = hostdirs.NewBoxTemp()
	if err != nil {
		return fmt.Errorf("cannot make the box's /tmp: %w", err)
	}
	f.request.Temp = hostfs.RealPath(f.temp.Path)
	for _, dir := range plan.TempDirs(f.request.Temp) {
		if err := errors.Join(os.Mkdir(dir, 0o700), os.Chmod(dir, 0o777|fs.ModeSticky)); err != nil {
			return fmt.Errorf("cannot make the box's /tmp: %w", err)
		}
	}
	if l.home == nil || c.Setup {
		return nil
	}
	f.home, f.request.Home = l.home, plan.UserHome(l.home.Dir, planMounts(l.policy.Mounts))
	return f.home.Restore()
}

// furnish makes the mount points and links that lie in the folders on disk, and returns the other links.
func (f *boxFiles) furnish(mounts []plan.Bind, links []reaper.Link) (left []reaper.Link, err error) {
	wanted, left := f.plan.Placeholders(mounts, links)
	for dir, placeholders := range wanted {
		if f.home != nil && dir == f.home.Dir {
			err = errors.Join(err, f.home.Furnish(placeholders))
		} else {
			err = errors.Join(err, private.Furnish(dir, placeholders, nil))
		}
	}
	return left, err
}

// close is called once the box's processes have gone.
func (f *boxFiles) close() error {
	if f.temp == nil {
		return nil
	}
	return f.temp.Remove()
}

// follow gives a running box the grants that it lacks.
func (b *Box) follow(ctx context.Context, next *reach) error {
	f := b.files
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reach == nil || f.reach == next {
		return nil
	}
	request := f.request
	next.applyTo(&request)
	wider, err := plan.New(request)
	if err != nil {
		return err
	}
	changes, err := f.plan.ChangesTo(wider, f.anchor)
	for _, change := range changes {
		if err == nil {
			err = b.change(ctx, change)
		}
	}
	if err == nil {
		f.request, f.plan, f.reach = request, wider, next
	}
	return err
}

// addMounts shows more of the host's files in a running box, with no guards. Their sources are real
// paths. Missing mount points are made, also in the read-only parts of the box and in its home.
func (b *Box) addMounts(ctx context.Context, mounts []plan.Mount, links []reaper.Link) error {
	var added plan.Plan
	for _, m := range mounts {
		if err := added.Add(m); err != nil {
			return err
		}
	}
	b.files.mu.Lock()
	defer b.files.mu.Unlock()
	return b.change(ctx, plan.Change{Mounts: added.Mounts, Links: links})
}

// change is called with the lock of b.files held.
func (b *Box) change(ctx context.Context, c plan.Change) error {
	links, err := b.files.furnish(c.Outermost(), c.Links)
	if err == nil {
		err = b.inside.Apply(ctx, join.Change{Mounts: plan.Wire(c.Mounts), Layer: b.files.plan.Layer, Links: links, Move: c.Move})
	}
	select {
	case <-b.ended: // and its folders may have gone
		return errEnded
	default:
		return err
	}
}
