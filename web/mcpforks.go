package web

import (
	"context"
	"net/http"
	"slices"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
	"github.com/kern-kernel/kern-kernel/internal/mcpserver"
	"github.com/kern-kernel/kern-kernel/internal/pool"
)

// mcpLabel marks the forks that were made through /mcp/NAME, with NAME. A model reaches no other sandbox.
const mcpLabel = "kern-kernel/mcp"

// mcpForkID is short, since a model repeats it in each call. The end of a made-up name is random.
func mcpForkID(fork *pool.Sandbox) string { return "f" + fork.Name[len(fork.Name)-8:] }

// forks leaves out those of an earlier sandbox of the same name.
func (t mcpTarget) forks() []*pool.Sandbox {
	created := t.sandbox.Info().Created
	forks := slices.DeleteFunc(t.server.pool.Sandboxes(t.sandbox.Owner), func(other *pool.Sandbox) bool {
		info := other.Info()
		return clusterapi.ForkTag(other.Name) == "" || info.Labels[mcpLabel] != t.sandbox.Name || info.Created.Before(created)
	})
	slices.SortStableFunc(forks, func(a, b *pool.Sandbox) int { return a.Info().Created.Compare(b.Info().Created) })
	return forks
}

func (t mcpTarget) Forks() (ids []string) {
	for _, fork := range t.forks() {
		ids = append(ids, mcpForkID(fork))
	}
	return ids
}

func (t mcpTarget) findFork(id string) (*pool.Sandbox, error) {
	if id == "" {
		return t.sandbox, nil
	}
	for _, fork := range t.forks() {
		if mcpForkID(fork) == id {
			return fork, nil
		}
	}
	return nil, refuse(http.StatusNotFound, "no_sandbox", "The fork %s has just been dropped.", id)
}

func (t mcpTarget) InFork(id string) (mcpserver.Target, func(), error) {
	fork, err := t.findFork(id)
	if err != nil {
		return nil, nil, err
	}
	return t.server.openMCPTarget(t.request, fork)
}

func (t mcpTarget) Fork(ctx context.Context, id string, count int) (ids, warnings []string, err error) {
	parent, err := t.findFork(id)
	if err != nil {
		return nil, nil, err
	}
	forks, warnings, err := parent.Fork(ctx, pool.ForkRequest{Count: count, Labels: map[string]string{mcpLabel: t.sandbox.Name}})
	for _, fork := range forks {
		ids = append(ids, mcpForkID(fork))
	}
	return ids, warnings, err
}

func (t mcpTarget) DropFork(id string) error {
	fork, err := t.findFork(id)
	if err != nil {
		return err
	}
	return fork.Delete()
}
