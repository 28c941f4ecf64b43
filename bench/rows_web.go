package main

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	newKernelWork = "New IPython kernel in `serve`, to first result"
	usePandas     = "import pandas\nint(pandas.Series([1, 2]).sum())"
)

func webSocketCell(l *lab) ([]row, error) {
	const peer = "Jupyter Server"
	on := func(name string, start func() (*server, error)) contender {
		return contender{name, func() (sampler, error) {
			s, err := start()
			if err != nil {
				return nil, err
			}
			_, client, err := s.newKernel()
			if err != nil {
				return nil, err
			}
			l.onStop(client.Close)
			return each(func(i int) (time.Duration, error) { return runSmall(client, i) }), nil
		}}
	}
	serve := func(shell string) contender {
		return on(shell, func() (*server, error) { return l.serve("--shell", shell, "--engine", kern) })
	}
	f, err := l.race(schedule{10, 25}, serve(plain), serve(ipython), on(peer, l.jupyterServer))
	return []row{
		{"Small cell, WebSocket, `plain`", f[plain], f[peer], ahead, 10},
		{"Small cell, WebSocket, IPython", f[ipython], f[peer], ahead, 10},
	}, err
}

func newKernel(l *lab) ([]row, error) {
	ours := contender{ipython, func() (sampler, error) {
		s, err := l.serve("--shell", ipython)
		return each(func(i int) (time.Duration, error) {
			start := time.Now()
			id, client, err := s.newKernel()
			if err != nil {
				return 0, err
			}
			code, value := smallCode(i)
			answer, err := expect(client, code, value)
			client.Close()
			return answer.Ended.Sub(start), errors.Join(err, s.deleteKernel(id))
		}), err
	}}
	f, err := l.race(schedule{7, 1}, ours, l.launching(l.ipykernel()), l.launching(l.xeus()))
	return []row{
		{newKernelWork, f[ipython], f[ipykernelName], ahead, 15},
		{newKernelWork, f[ipython], f[xeusName], ahead, 0},
	}, err
}

// mostMemory is where the density row stops adding kernels.
const mostMemory = 12e9

func density(l *lab) ([]row, error) {
	wanted := l.sized(l.sized(1000))
	peer, err := l.ipykernelsWithPandas(wanted)
	if err != nil {
		return nil, err
	}
	free := availableMemory()
	s, err := l.serve("--shell", ipython, "--preload", "pandas", "--max-kernels", fmt.Sprint(wanted))
	if err != nil {
		return nil, err
	}
	started, err := s.fill(wanted, func() bool { return free-availableMemory() < min(mostMemory, 0.8*free) })
	if err != nil {
		return nil, err
	}
	time.Sleep(time.Second)
	lost := figure{unit: bytesOfMemory, value: free - availableMemory()}
	held := figure{unit: bytesOfMemory, value: footprint(processTree(s.pid))}
	work := "1,000 idle IPython kernels with pandas"
	if started < wanted {
		work += fmt.Sprintf(", scaled from the %d that fitted", started)
		held.value, lost.value = held.value*float64(wanted)/float64(started), lost.value*float64(wanted)/float64(started)
	}
	return []row{{work, held, peer, below, 10e9}, {"The same, by the fall in available memory", lost, figure{}, below, 10e9}}, nil
}

// fill starts kernels that have used pandas, while there is room, and returns how many it started.
func (s *server) fill(count int, hasRoom func() bool) (int, error) {
	var begun, started atomic.Int64
	var failed atomic.Bool
	failures := make([]error, 4)
	var group sync.WaitGroup
	for i := range failures {
		group.Go(func() {
			for !failed.Load() && hasRoom() && begun.Add(1) <= int64(count) {
				_, client, err := s.newKernel()
				if err == nil {
					_, err = expect(client, usePandas, "3")
					client.Close()
				}
				if err != nil {
					failures[i] = fmt.Errorf("after %d kernels: %w", started.Load(), err)
					failed.Store(true)
					return
				}
				started.Add(1)
			}
		})
	}
	group.Wait()
	return int(started.Load()), errors.Join(failures...)
}

// ipykernelsWithPandas works out what that many would take, from what a third adds to two.
func (l *lab) ipykernelsWithPandas(count int) (figure, error) {
	defer l.stopAll()
	var pids []int
	var before, after float64
	for range 3 {
		k, err := l.startKernel(l.ipykernel())
		if err == nil {
			_, err = expect(k.client, usePandas, "3")
		}
		if err != nil {
			return figure{}, err
		}
		pids = append(pids, k.pid)
		before, after = after, footprint(pids)
	}
	return figure{name: "ipykernel, scaled from 3", unit: bytesOfMemory, value: after + (after-before)*float64(count-3)}, nil
}
