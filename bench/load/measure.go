package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/kernelproto"
)

type size struct{ kernels, clients, cells int }

type figures struct {
	size                      size
	start, idle, loaded, end  usage
	bytesPerKernel, messages  int
	booting, working, closing time.Duration
	latencies                 []time.Duration // sorted
}

// each calls do for 0 to count-1, at most width at a time.
func each(count, width int, do func(int) error) error {
	errs, turns := make([]error, count), make(chan struct{}, width)
	var calls sync.WaitGroup
	for i := range count {
		turns <- struct{}{}
		calls.Go(func() {
			errs[i] = do(i)
			<-turns
		})
	}
	calls.Wait()
	return errors.Join(errs...)
}

// startKernel returns a new kernel's listener, which has run one cell.
func (s server) startKernel() (*client, error) {
	body, err := s.call(http.MethodPost, "/api/kernels")
	if err != nil {
		return nil, err
	}
	var model struct{ ID string }
	if err := json.Unmarshal(body, &model); err != nil {
		return nil, err
	}
	listener, err := s.connect(model.ID, "listener", kernelproto.FramingV1)
	if err != nil {
		return nil, err
	}
	return listener, listener.runCell()
}

func (s server) stopKernel(id string) error {
	_, err := s.call(http.MethodDelete, "/api/kernels/"+id)
	return err
}

// baseline returns the server's usage once one kernel has come and gone, since the first box starts
// things that last as long as the process.
func (s server) baseline() (least usage, err error) {
	first, err := s.startKernel()
	if err != nil {
		return least, err
	}
	if err := errors.Join(first.ws.Close(), s.stopKernel(first.kernel)); err != nil {
		return least, err
	}
	least, err = s.usage()
	for i := 0; i < 10 && err == nil; i++ {
		time.Sleep(20 * time.Millisecond)
		var now usage
		now, err = s.usage()
		least = usage{now.bytes, min(least.goroutines, now.goroutines), min(least.descriptors, now.descriptors)}
	}
	return least, err
}

// measure returns an error if a message is lost or misdirected, or if the server leaks.
func measure(s server, size size) (f figures, err error) {
	f.size = size
	f.start, err = s.baseline()
	if err != nil {
		return f, err
	}

	began, listeners := time.Now(), make([]*client, size.kernels)
	err = each(size.kernels, 4, func(i int) (err error) {
		listeners[i], err = s.startKernel()
		return err
	})
	if err != nil {
		return f, err
	}
	f.booting = time.Since(began)
	f.idle, err = s.usage()
	if err != nil {
		return f, err
	}
	f.bytesPerKernel = (f.idle.bytes - f.start.bytes) / size.kernels

	watched := make(chan error, 1)
	go func() {
		watched <- each(size.kernels, size.kernels, func(i int) error {
			defer listeners[i].ws.Close()
			return listeners[i].watch(size.cells * min(2, max(0, size.clients-2*i)))
		})
	}()
	if err := f.work(s, listeners); err != nil {
		return f, err
	}
	f.loaded, err = s.usage()
	if err != nil {
		return f, err
	}

	began = time.Now()
	if err := each(size.kernels, 4, func(i int) error { return s.stopKernel(listeners[i].kernel) }); err != nil {
		return f, err
	}
	if err := <-watched; err != nil {
		return f, err
	}
	f.closing = time.Since(began)
	for _, listener := range listeners {
		f.messages += listener.received
	}
	return f, f.settle(s)
}

// work has the busy clients run their cells, each sharing a kernel with one that uses the other framing.
func (f *figures) work(s server, listeners []*client) error {
	var mu sync.Mutex
	began := time.Now()
	err := each(f.size.clients, f.size.clients, func(i int) error {
		framing := []kernelproto.Framing{kernelproto.FramingV1, kernelproto.FramingLegacy}[i%2]
		c, err := s.connect(listeners[i/2].kernel, fmt.Sprint("busy", i), framing)
		if err != nil {
			return err
		}
		defer c.ws.Close()
		latencies := make([]time.Duration, f.size.cells)
		for cell := range latencies {
			sent := time.Now()
			if err := c.runCell(); err != nil {
				return err
			}
			latencies[cell] = time.Since(sent)
		}
		mu.Lock()
		defer mu.Unlock()
		f.latencies, f.messages = append(f.latencies, latencies...), f.messages+c.received
		return nil
	})
	f.working = time.Since(began)
	slices.Sort(f.latencies)
	return err
}

// settle waits for the server to be back where it started.
func (f *figures) settle(s server) (err error) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		f.end, err = s.usage()
		if err != nil || (f.end.goroutines <= f.start.goroutines && f.end.descriptors <= f.start.descriptors) {
			return err
		}
	}
	return fmt.Errorf("the server leaks: it began with %+v and ends with %+v", f.start, f.end)
}

func (f *figures) print(w io.Writer) {
	cells := len(f.latencies)
	fmt.Fprintf(w, "%d kernels started in %.1f s and stopped in %.1f s\n", f.size.kernels, f.booting.Seconds(), f.closing.Seconds())
	fmt.Fprintf(w, "%d clients ran %d cells in %.1f s: %.0f a second, median %.1f ms, p99 %.1f ms\n",
		f.size.clients, cells, f.working.Seconds(), float64(cells)/f.working.Seconds(),
		f.latencies[cells/2].Seconds()*1000, f.latencies[cells*99/100].Seconds()*1000)
	fmt.Fprintf(w, "%d messages checked: none lost, repeated or sent to the wrong client\n", f.messages)
	fmt.Fprintf(w, "server memory for each idle kernel, with one client: %d kB\n\n", f.bytesPerKernel/1000)
	printUsage(w, []string{"at the start", "kernels idle", "after the load", "at the end"}, f.start, f.idle, f.loaded, f.end)
}

func printUsage(w io.Writer, when []string, samples ...usage) {
	fmt.Fprintf(w, "%-14s %9s %11s %12s\n", "server", "memory", "goroutines", "descriptors")
	for i, u := range samples {
		fmt.Fprintf(w, "%-14s %6.1f MB %11d %12d\n", when[i], float64(u.bytes)/1e6, u.goroutines, u.descriptors)
	}
}
