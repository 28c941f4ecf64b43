package cellrunner

import (
	"cmp"
	"context"
	"os"

	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// openLayer opens the workspace of an untrusted sandbox, whose files are in memory.
func (sb *Sandbox) openLayer(ctx context.Context) (err error) {
	sb.layer, err = warmbox.NewLayer(ctx, sb.cfg.Workspace, sb.cfg.layerSize())
	if err == nil {
		sb.workspace, err = sb.layer.OpenWorkspace()
	}
	return err
}

// layerSize is the memory limit of a box, but no less than the default one.
func (c Config) layerSize() int64 {
	size := cmp.Or(c.Memory, c.DefaultMemory)
	for _, text := range c.Allow {
		if g, err := grant.Parse(text); err == nil && g.Kind == grant.Memory {
			size, _ = units.ParseSize(g.Value)
		}
	}
	return max(size, 512<<20)
}

// closeLayer is called once the boxes and the workspace are closed.
func (sb *Sandbox) closeLayer() {
	if sb.layer == nil {
		return
	}
	sb.layer.Close()
	if sb.madeDir {
		_ = os.Remove(sb.cfg.Workspace) // it stays if someone else has put a file there
	}
}
