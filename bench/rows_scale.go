package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

// The two targets leave room for noise around "the same" and "ten times".
const (
	flat    = 1.2
	tenfold = 12
)

// scaleAge races a kernel that has run many cells against one that has run 100.
func scaleAge(l *lab) ([]row, error) {
	age, label, tenth := 100_000, "100,000", "10,000"
	if l.quick {
		age, label, tenth = 10_000, "10,000", "1,000"
	}
	const oldName, youngName = "old", "number 100"
	old, err := l.startKernel(l.ours(oldName, plain, kern))
	if err != nil {
		return nil, err
	}
	cells := each(func(i int) (time.Duration, error) { return runSmall(old.client, i) })
	var host [2]figure
	for i, count := range []int{age / 10, age - age/10} {
		if _, err := cells(count); err != nil {
			return nil, err
		}
		host[i] = figure{name: "at " + tenth, unit: bytesOfMemory, value: memory("Rss", old.pid)}
	}
	f, err := l.race(schedule{10, 100},
		contender{oldName, func() (sampler, error) { return cells, nil }},
		l.onKernel(l.ours(youngName, plain, kern), "", runSmall))
	return []row{
		{"Small cell number " + label, f[oldName], f[youngName], within, flat},
		{"Host's RSS at cell " + label, host[1], host[0], within, flat},
	}, err
}

// tenTimes races a piece of work against a tenth of it.
func (l *lab) tenTimes(s schedule, work, tenth string, sized func(name string, times int) contender) ([]row, error) {
	f, err := l.race(s, sized(work, 10), sized(tenth, 1))
	return []row{{work, f[work], f[tenth], within, tenfold}}, err
}

func scaleOutput(l *lab) ([]row, error) {
	return l.tenTimes(schedule{2, 1}, "1,000,000 printed lines", "100,000", func(name string, times int) contender {
		return l.onKernel(l.ours(name, plain, kern), "", printing(100_000*times))
	})
}

func scaleCells(l *lab) ([]row, error) {
	return l.tenTimes(schedule{3, 1}, "`run`, 5,000 cells", "500", func(name string, times int) contender {
		return l.ourRun(name, plain, 500*times)
	})
}

func scaleFiles(l *lab) ([]row, error) {
	return l.tenTimes(schedule{10, 5}, "Writing one of 5,000 files", "of 500", func(name string, times int) contender {
		return contender{name, func() (sampler, error) {
			dir, err := l.fillFolder(500*times, nil)
			if err != nil {
				return nil, err
			}
			k, err := l.openKernel(cellrunner.Config{Engine: kern, Workspace: dir})
			return each(func(i int) (time.Duration, error) {
				start := time.Now()
				result, err := k.Run(l.ctx, cellrunner.Cell{Code: fmt.Sprintf("with open('0/0', 'w') as f: f.write('x' * %d)", i+1)})
				took := time.Since(start)
				if err == nil && (len(result.Files) != 1 || result.Files[0].Path != "0/0") {
					err = fmt.Errorf("one file changed, but the result lists %v", result.Files)
				}
				return took, err
			}), err
		}}
	})
}

// fillFolder makes files, a hundred to a folder.
func (l *lab) fillFolder(files int, content []byte) (string, error) {
	top, err := l.folder()
	for i := 0; i < files && err == nil; i++ {
		dir := filepath.Join(top, strconv.Itoa(i/100))
		err = os.MkdirAll(dir, 0o700)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, strconv.Itoa(i%100)), content, 0o600)
		}
	}
	return top, err
}
