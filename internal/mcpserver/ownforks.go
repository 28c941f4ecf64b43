package mcpserver

import (
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

// ownFamily is the Family of a client that has a sandbox to itself. Like own, it needs no lock.
type ownFamily struct {
	*own
	ids   []string
	forks map[string]*own
	made  int // so that no id is used twice
}

func (f *ownFamily) Forks() []string { return slices.Clone(f.ids) }

func (f *ownFamily) InFork(id string) (Target, func(), error) { return f.forks[id], func() {}, nil }

func (f *ownFamily) Fork(ctx context.Context, id string, count int) (ids, warnings []string, err error) {
	parent := f.own
	if id != "" {
		parent = f.forks[id]
	}
	k, _ := parent.Checkpointed() // it has no error to give
	kernels, err := k.Fork(ctx, count)
	for _, k := range kernels {
		f.made++
		id := "f" + strconv.Itoa(f.made)
		sandbox := k.Sandbox()
		f.forks[id] = &own{Sandbox: sandbox, kernels: map[cellrunner.Language]*cellrunner.Kernel{sandbox.Config().Language: k}, lost: parent.lost}
		ids, warnings = append(ids, id), k.ForkWarnings()
	}
	f.ids = append(f.ids, ids...)
	return ids, warnings, err
}

func (f *ownFamily) DropFork(id string) error {
	fork := f.forks[id]
	delete(f.forks, id)
	f.ids = slices.DeleteFunc(f.ids, func(other string) bool { return other == id })
	return fork.Close()
}

// dropAll comes after the last call has ended.
func (f *ownFamily) dropAll() {
	var closing sync.WaitGroup
	for _, fork := range f.forks {
		closing.Go(func() { _ = fork.Close() }) // a later start removes what is left
	}
	closing.Wait()
}
