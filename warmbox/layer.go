package warmbox

import (
	"context"
	"fmt"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/throwaway"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/workspace"
)

// Layer takes the writes to a workspace, and holds a home, in memory. It leaves nothing behind, even
// if this program is killed. See Policy.Layer.
type Layer struct {
	dir   string // the real path of the folder below
	files *throwaway.Layer
}

// NewLayer lays a layer over an existing folder. It holds up to size bytes. Where the system has no
// overlay for ordinary users, it begins as a copy, and a folder over half that size is refused.
// The caller closes it after the launchers and workspaces that use it.
func NewLayer(ctx context.Context, dir string, size int64) (*Layer, error) {
	resolved, _, err := access.ResolveSource(dir)
	if err != nil {
		return nil, fmt.Errorf("workspace: %w", err)
	}
	files, err := throwaway.New(ctx, resolved, size)
	if err != nil {
		return nil, err
	}
	return &Layer{resolved, files}, nil
}

// OpenWorkspace opens the folder as boxes see it. The caller closes the result.
func (l *Layer) OpenWorkspace() (*Workspace, error) {
	files, err := workspace.OpenAs(l.files.Workspace(), l.dir)
	if err != nil {
		return nil, err
	}
	return &Workspace{files}, nil
}

// Files returns a path by which this process reaches the folder as boxes see it.
func (l *Layer) Files() string { return l.files.Workspace() }

// Close throws away all that was written.
func (l *Layer) Close() { l.files.Close() }

// inner returns nil if l is.
func (l *Layer) inner() *throwaway.Layer {
	if l == nil {
		return nil
	}
	return l.files
}
