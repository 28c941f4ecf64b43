package main

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

const forksWork = "100 forks of a 500 MB kernel"

// sized returns a count or a size, of which a quick run takes a tenth.
func (l *lab) sized(full int) int {
	if l.quick {
		return full / 10
	}
	return full
}

// loadedKernel has one numpy array of that many bytes, and that many files of 1 KB.
func (l *lab) loadedKernel(bytes, files int) (*cellrunner.Kernel, error) {
	dir, err := l.fillFolder(files, make([]byte, 1000))
	if err != nil {
		return nil, err
	}
	k, err := l.openKernel(cellrunner.Config{Python: l.python(), Shell: cellrunner.ShellPlain, Workspace: dir, Memory: 3 << 30})
	if err == nil {
		_, err = l.printed(k, fmt.Sprintf("import numpy, os\ndata = numpy.ones(%d)", bytes/8))
	}
	return k, err
}

// mustPrint runs a cell that has to print want.
func (l *lab) mustPrint(k *cellrunner.Kernel, code, want string) error {
	got, err := l.printed(k, code)
	if err == nil && got != want {
		err = fmt.Errorf("%q should print %q, but printed %q", code, want, got)
	}
	return err
}

func forkOnce(l *lab) ([]row, error) {
	const few, many = "1,000 files", "10,000 files"
	withFiles := func(name string, files int) contender {
		return contender{name, func() (sampler, error) {
			k, err := l.loadedKernel(l.sized(1e9), files)
			return each(func(int) (time.Duration, error) {
				start := time.Now()
				forks, err := k.Fork(l.ctx, 1)
				if err != nil {
					return 0, err
				}
				err = l.mustPrint(forks[0], "print(data[-1], os.path.getsize('0/0'))", "1.0 1000")
				return time.Since(start), errors.Join(err, forks[0].Close())
			}), err
		}}
	}
	f, err := l.race(schedule{9, 1}, withFiles(few, l.sized(1000)), withFiles(many, l.sized(10_000)))
	return []row{
		{"Fork to first result, 1 GB, " + few, f[few], figure{}, below, 0.040},
		{"The same, " + many, f[many], f[few], within, 10},
	}, err
}

// crowd is a contender that starts many kernels at once, each of which then gives a result.
type crowd struct {
	lab   *lab
	count int
	// each is the memory that one of them adds, at the latest sample.
	each float64
}

// sample times start, which returns once all have answered, and then calls the stop that it gave.
func (c *crowd) sample(start func() (stop func(), err error)) (time.Duration, error) {
	before := footprint(processTree(os.Getpid()))
	began := time.Now()
	stop, err := start()
	took := time.Since(began)
	c.each = (footprint(processTree(os.Getpid())) - before) / float64(c.count)
	stop()
	return took, err
}

// forEach does something count times at once.
func (c *crowd) forEach(work func(i int) error) error {
	failures := make([]error, c.count)
	var group sync.WaitGroup
	for i := range failures {
		group.Go(func() { failures[i] = work(i) })
	}
	group.Wait()
	return errors.Join(failures...)
}

func (c *crowd) forks(name string) contender {
	l := c.lab
	return contender{name, func() (sampler, error) {
		k, err := l.loadedKernel(l.sized(500e6), 0)
		start := func() (func(), error) {
			forks, err := k.Fork(l.ctx, c.count)
			if err != nil {
				return func() {}, err
			}
			stop := func() { _ = c.forEach(func(i int) error { return forks[i].Close() }) }
			return stop, c.forEach(func(i int) error { return l.mustPrint(forks[i], "print(data[-1])", "1.0") })
		}
		return each(func(int) (time.Duration, error) { return c.sample(start) }), err
	}}
}

// coldBoxes hold no data. Each has a sandbox of its own, so that none comes from a template.
func (c *crowd) coldBoxes(name string, engine warmbox.Engine) contender {
	l := c.lab
	return contender{name, func() (sampler, error) {
		python, err := l.barePython()
		start := func() (func(), error) {
			closers := make([]func() error, c.count)
			stop := func() { _ = c.forEach(func(i int) error { return closers[i]() }) }
			return stop, c.forEach(func(i int) error {
				closers[i] = func() error { return nil }
				sandbox, err := cellrunner.Open(l.ctx, cellrunner.Config{Python: python, Engine: engine})
				if err != nil {
					return err
				}
				closers[i] = sandbox.Close
				k, err := sandbox.NewKernel(cellrunner.KernelOptions{})
				if err != nil {
					return err
				}
				return l.mustPrint(k, "print(1.0)", "1.0")
			})
		}
		return each(func(int) (time.Duration, error) { return c.sample(start) }), err
	}}
}

func forkMany(l *lab) ([]row, error) {
	const ours, peer = "forks", "100 cold, empty boxes"
	forks, boxes := &crowd{lab: l, count: l.sized(100)}, &crowd{lab: l, count: l.sized(100)}
	f, err := l.race(schedule{2, 1}, forks.forks(ours), boxes.coldBoxes(peer, builtin))
	return []row{
		{forksWork, f[ours], f[peer], ahead, 3},
		{"Memory of each of 100 forks", figure{unit: bytesOfMemory, value: forks.each}, figure{name: "a cold box", unit: bytesOfMemory, value: boxes.each}, below, 8e6},
	}, err
}
