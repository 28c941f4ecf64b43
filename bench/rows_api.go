package main

import (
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
	const peer = "kern-sandbox `kernel()`"
	warm := func(engine warmbox.Engine) contender {
		return contender{string(engine), func() (sampler, error) {
			k, err := l.openKernel(cellrunner.Config{Engine: engine})
			return each(func(i int) (time.Duration, error) { return l.callSmall(k.Run, i) }), err
		}}
	}
	f, err := l.race(schedule{30, 200}, warm(kern), warm(builtin), l.kernSandbox(peer, "warm", pace{}))
	return bothEngines("Small cell through the Go API", f, peer, 2.5), err
}

const (
	coldPeer  = "kern-sandbox `run_code`"
	sparePeer = "kern-sandbox `prewarm=1`"
)

func coldRun(l *lab) ([]row, error) {
	p := pace{pause: 20 * time.Millisecond}
	f, err := l.race(schedule{10, 5}, l.ephemeral(kern, 0, p), l.ephemeral(builtin, 0, p), l.kernSandbox(coldPeer, "cold", p))
	return bothEngines("Ephemeral run, cold", f, coldPeer, 1.2), err
}

func spareRun(l *lab) ([]row, error) {
	p := pace{pause: 120 * time.Millisecond} // time for the next spare to start
	f, err := l.race(schedule{10, 2}, l.ephemeral(kern, 1, p), l.ephemeral(builtin, 1, p),
		l.kernSandbox(coldPeer, "cold", p), l.kernSandbox(sparePeer, "spare", p))
	const work = "Ephemeral run, a spare box ready"
	return append(bothEngines(work, f, coldPeer, 15), row{work, f[kern], f[sparePeer], ahead, 0}), err
}

func burst(l *lab) ([]row, error) {
	p := pace{pause: 200 * time.Millisecond, atOnce: 100}
	f, err := l.race(schedule{3, 1}, l.ephemeral(kern, 0, p), l.ephemeral(builtin, 0, p), l.kernSandbox(coldPeer, "cold", p))
	return bothEngines("100 ephemeral runs at once", f, coldPeer, 1.2), err
}

func bothEngines(work string, f map[string]figure, peer string, target float64) []row {
	return []row{
		{work, f[kern], f[peer], ahead, target},
		{work + ", `builtin`", f[builtin], f[peer], ahead, target},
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
	var err error
	config.Python, err = l.barePython()
	if err != nil {
		return nil, err
	}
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
