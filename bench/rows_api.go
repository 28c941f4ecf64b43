package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// A pace is how cells are run through an API, ours or the peer's.
type pace struct {
	pause  time.Duration // before each sample, and not timed
	atOnce int           // if set, a sample is this many cells at once
}

func apiCell(l *lab) ([]row, error) {
	warm := func(engine warmbox.Engine) contender {
		return contender{string(engine), func() (sampler, error) {
			k, err := l.openKernel(cellrunner.Config{Engine: engine})
			return each(func(i int) (time.Duration, error) { return l.callSmall(k.Run, i) }), err
		}}
	}
	f, err := l.race(schedule{15, 200}, warm(kern), warm(builtin), l.kernSandbox(sandboxPeer, "warm", 0, pace{}))
	return bothEngines("Small cell, Go API", f, sandboxPeer, 2.5), err
}

// coldRun has only the kern engine, since the other starts every box but its first from a template.
func coldRun(l *lab) ([]row, error) {
	p := pace{pause: 20 * time.Millisecond}
	f, err := l.race(schedule{6, 5}, l.ephemeral(kern, 0, p), l.kernSandbox(sandboxPeer, "fresh", 0, p))
	return []row{{"Cold run, Go API", f[kern], f[sandboxPeer], ahead, 1.2}}, err
}

func spareRun(l *lab) ([]row, error) {
	p := pace{pause: 120 * time.Millisecond} // time for the next spare to start
	f, err := l.race(schedule{9, 1}, l.ephemeral(kern, 1, p), l.ephemeral(builtin, 1, p), l.kernSandbox(sandboxPeer, "fresh", 0, p))
	return bothEngines("Run on a spare box, Go API", f, sandboxPeer, 15), err
}

func bothEngines(work string, f map[string]figure, peer string, target float64) []row {
	return []row{
		{work, f[kern], f[peer], ahead, target},
		{work + onBuiltin, f[builtin], f[peer], ahead, target},
	}
}

func (l *lab) ephemeral(engine warmbox.Engine, spares int, p pace) contender {
	return contender{string(engine), func() (sampler, error) {
		sandbox, err := l.openSandbox(cellrunner.Config{Engine: engine, Prewarm: spares})
		return each(func(i int) (time.Duration, error) {
			time.Sleep(p.pause)
			if p.atOnce == 0 {
				return l.callSmall(sandbox.Run, i)
			}
			start := time.Now()
			failures := make([]error, p.atOnce)
			var group sync.WaitGroup
			for n := range failures {
				group.Go(func() { _, failures[n] = l.callSmall(sandbox.Run, n) })
			}
			group.Wait()
			return time.Since(start), errors.Join(failures...)
		}), err
	}}
}

func (l *lab) openSandbox(config cellrunner.Config) (*cellrunner.Sandbox, error) {
	bare, err := l.barePython()
	if err != nil {
		return nil, err
	}
	config.Python = cmp.Or(config.Python, bare)
	sandbox, err := cellrunner.Open(l.ctx, config)
	if err == nil {
		l.onStop(func() { _ = sandbox.Close() })
	}
	return sandbox, err
}

func (l *lab) openKernel(config cellrunner.Config) (*cellrunner.Kernel, error) {
	sandbox, err := l.openSandbox(config)
	if err != nil {
		return nil, err
	}
	return sandbox.NewKernel(cellrunner.KernelOptions{})
}

func (l *lab) callSmall(run func(context.Context, cellrunner.Cell) (*cellrunner.Result, error), i int) (time.Duration, error) {
	code, value := smallCode(i)
	start := time.Now()
	result, err := run(l.ctx, cellrunner.Cell{Code: code})
	took := time.Since(start)
	switch {
	case err != nil:
	case !result.Success:
		err = result.Failure()
	case len(result.Results) != 1 || result.Results[0].Text("text/plain") != value:
		err = fmt.Errorf("%q should give %s, but gave %s", code, value, result.Results)
	}
	return took, err
}
