package link

import (
	"context"

	"github.com/kern-kernel/kern-kernel/internal/pool"
)

// fork makes temporary sandboxes, each of whose own kernel is a copy. The library links to them by name.
func (l *link) fork(ctx context.Context, r *request) (any, error) {
	forks, _, err := l.sandbox.Fork(ctx, pool.ForkRequest{ // each fork's first cell has the warnings
		Count: r.Count, Kernel: r.Kernel, Labels: map[string]string{pool.TemporaryLabel: "true"},
	})
	names := make([]string, len(forks))
	for i, fork := range forks {
		names[i] = fork.Name
	}
	return map[string][]string{"sandboxes": names}, err
}
