package main

import (
	"fmt"
	"time"
)

// startIdle starts a kernel, runs one cell, and gives it a moment to come to rest.
func (l *lab) startIdle(spec kernelSpec) (*kernel, error) {
	k, err := l.startKernel(spec)
	if err == nil {
		_, err = runSmall(k.client, 0)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", spec.name, err)
	}
	time.Sleep(500 * time.Millisecond)
	return k, nil
}

// idleMemory runs one kernel at a time, since two would share pages and flatter each other.
func idleMemory(l *lab) ([]row, error) {
	rss, pss := map[string]figure{}, map[string]figure{}
	for _, spec := range []kernelSpec{l.ours(kern, plain, kern), l.ours(builtin, plain, builtin), l.ipykernel(), l.xeusRaw()} {
		k, err := l.startIdle(spec)
		if err != nil {
			return nil, err
		}
		tree := processTree(k.pid)
		rss[spec.name] = figure{name: spec.name, unit: bytesOfMemory, value: memory("Rss", tree...)}
		pss[spec.name] = figure{name: spec.name, unit: bytesOfMemory, value: memory("Pss", tree...)}
		l.stopAll()
	}
	const work = "Idle memory, `plain`"
	return []row{
		{work + ", PSS", pss[kern], pss[ipykernelName], ahead, 1.5},
		{work + ", PSS", pss[kern], pss[xeusRawName], ahead, 0},
		{work + ", PSS" + onBuiltin, pss[builtin], pss[ipykernelName], ahead, 1.5},
		{work + ", summed RSS", rss[kern], rss[ipykernelName], ahead, 1.5},
		{work + ", summed RSS" + onBuiltin, rss[builtin], rss[ipykernelName], ahead, 1.5},
	}, nil
}

func idleCPU(l *lab) ([]row, error) {
	trees := map[string][]int{}
	for _, spec := range []kernelSpec{l.ours(kern, ipython, kern), l.ours(builtin, ipython, builtin), l.ipykernel()} {
		k, err := l.startIdle(spec)
		if err != nil {
			return nil, err
		}
		trees[spec.name] = processTree(k.pid)
	}
	window := 6 * time.Second
	if l.quick {
		window = 2 * time.Second
	}
	before := map[string]time.Duration{}
	for name, tree := range trees {
		before[name] = cpuTime(tree)
	}
	time.Sleep(window)
	f := map[string]figure{}
	for name, tree := range trees {
		f[name] = figure{name: name, unit: shareOfCore, value: (cpuTime(tree) - before[name]).Seconds() / window.Seconds()}
	}
	const work = "Idle CPU, of one core"
	return []row{
		{work, f[kern], f[ipykernelName], below, 0.001},
		{work + onBuiltin, f[builtin], f[ipykernelName], below, 0.001},
	}, nil
}
