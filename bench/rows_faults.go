package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/bench/internal/lean"
)

const (
	loadLittle   = "data = [1.0]"
	loadGigabyte = "import numpy\ndata = numpy.ones(125_000_000)"
)

// overrun runs a cell that changes data and then never ends, and returns when its deadline fell.
func overrun(c *lean.Client, limit time.Duration) (due time.Time, answer lean.Answer, err error) {
	answer, err = c.Execute(fmt.Sprintf("%%%%kern timeout=%v\ndata[0] = 2.0\nprint('started')\nwhile True: pass", limit))
	if err == nil && (!strings.HasPrefix(answer.Error, "SandboxTimeout") || answer.Stdout != "started\n") {
		err = fmt.Errorf("an endless cell should print and time out, but gave %q and %q", answer.Stdout, answer.Error)
	}
	return answer.Ended.Add(limit - answer.Took), answer, err
}

func deadline(l *lab) ([]row, error) {
	measure := func(c *lean.Client, _ int) (time.Duration, error) {
		if _, err := expect(c, loadLittle, ""); err != nil { // also waits for the new box
			return 0, err
		}
		due, answer, err := overrun(c, time.Second)
		return answer.Ended.Sub(due), err
	}
	f, err := l.race(schedule{2, 1},
		l.onKernel(l.ours(kern, plain, kern), "", measure),
		l.onKernel(l.ours(builtin, plain, builtin), "", measure))
	const work = "Deadline to reply"
	return []row{
		{work, f[kern], figure{}, below, 0.2},
		{work + onBuiltin, f[builtin], figure{}, below, 0.2},
	}, err
}

func rollbackCost(l *lab) ([]row, error) {
	const with, without = "with", "without"
	var rows []row
	for _, c := range []struct {
		work, shell, load string
		target            float64
	}{
		{"`plain`", plain, loadLittle, 0.003},
		{"IPython", ipython, loadLittle, 0.003},
		{"IPython, 1 GB", ipython, loadGigabyte, 0.015},
	} {
		f, err := l.race(schedule{6, 25},
			l.onKernel(l.ours(with, c.shell, kern, "--rollback"), c.load, runSmall),
			l.onKernel(l.ours(without, c.shell, kern), c.load, runSmall))
		l.stopAll()
		if err != nil {
			return nil, err
		}
		rows = append(rows, row{"Small cell, `--rollback`, " + c.work, f[with], f[without], adds, c.target})
	}
	return rows, nil
}

func recovery(l *lab) ([]row, error) {
	const large = "large"
	measure := func(c *lean.Client, _ int) (time.Duration, error) {
		due, _, err := overrun(c, 200*time.Millisecond)
		if err != nil {
			return 0, err
		}
		answer, err := expect(c, "float(data[0])", "1.0")
		return answer.Ended.Sub(due), err
	}
	f, err := l.race(schedule{5, 1},
		l.onKernel(l.ours(kern, ipython, kern, "--rollback"), loadLittle, measure),
		l.onKernel(l.ours(builtin, ipython, builtin, "--rollback"), loadLittle, measure),
		l.onKernel(l.ours(large, ipython, kern, "--rollback"), loadGigabyte, measure))
	const work = "Deadline to next result, `--rollback`"
	return []row{
		{work, f[kern], figure{}, below, 0.05},
		{work + onBuiltin, f[builtin], figure{}, below, 0.05},
		{"The same, 1 GB", f[large], figure{}, below, 0.05},
	}, err
}
