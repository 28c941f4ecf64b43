// Package throwaway gives boxes a workspace and a home whose changes are kept in memory only.
package throwaway

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/join"
)

// The folders in a layer.
const (
	workspaceName = "workspace"
	homeName      = "home"
	upperName     = "upper"
	workName      = "work"
)

// Layer holds a workspace and a home.
type Layer struct{ *join.Layer }

// Workspace returns the host's path of the workspace as boxes see it.
func (l *Layer) Workspace() string { return filepath.Join(l.Dir, workspaceName) }

// Home returns the host's path of the home.
func (l *Layer) Home() string { return filepath.Join(l.Dir, homeName) }

// Files returns the file system, or nil if l is.
func (l *Layer) Files() *join.Layer {
	if l == nil {
		return nil
	}
	return l.Layer
}

// New makes a layer of up to size bytes, whose workspace begins as the folder at the real path dir.
func New(ctx context.Context, dir string, size int64) (*Layer, error) {
	files, err := join.NewLayer(ctx, size)
	if err != nil {
		return nil, fmt.Errorf("cannot make the layer for an untrusted box's writes: %w; `kern-kernel doctor --engine builtin` says what is missing", err)
	}
	l := &Layer{files}
	for _, name := range []string{workspaceName, homeName, upperName, workName} {
		err = errors.Join(err, os.Mkdir(filepath.Join(l.Dir, name), 0o755))
	}
	if err == nil {
		err = l.fill(ctx, dir, size/2)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// fill shows dir in the layer: by an overlay, or else by a copy of up to room bytes.
func (l *Layer) fill(ctx context.Context, dir string, room int64) error {
	if !l.suitsOverlay(dir) && fits(ctx, dir, room) {
		return copyTree(ctx, dir, l.Workspace())
	}
	err := l.Overlay(ctx, dir, upperName, workName, workspaceName)
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case fits(ctx, dir, room):
		return copyTree(ctx, dir, l.Workspace())
	}
	return fmt.Errorf("%s is too large to copy for an untrusted box (over %s), and the system refused an overlay (%w), which needs "+
		"Linux 5.11 and a folder with nothing mounted inside; move the notebook to a smaller folder, or raise --memory",
		dir, units.FormatSize(room), err)
}

// suitsOverlay reports whether an overlay would let cells write as usual. It cannot change a file whose
// owner or group is not the user's own. Before Linux 6.6 it cannot make a removed folder again, since
// tmpfs has no extended attributes to mark that with.
func (l *Layer) suitsOverlay(dir string) bool {
	var st unix.Stat_t
	return unix.Stat(dir, &st) == nil && int(st.Uid) == os.Geteuid() && int(st.Gid) == os.Getegid() &&
		unix.Setxattr(filepath.Join(l.Dir, workName), "user.probe", []byte("1"), 0) == nil
}
