package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
)

// The targets for sandboxes.
const (
	maxStoppedBytes = 5000
	maxListing      = 100 * time.Millisecond
)

type sandboxFigures struct {
	stopped, running       int
	start, stored, started usage
	creating, starting     time.Duration
	listing                time.Duration // the median, with all of them there
	listingCPU             float64       // the server's, in seconds for each
}

func sandboxPath(i int) string { return fmt.Sprintf("/api/sandboxes/chat-%d", i) }

// measureSandboxes returns an error if a sandbox is missing or in the wrong state.
func measureSandboxes(s server, stopped, running int) (f sandboxFigures, err error) {
	f.stopped, f.running = stopped, running
	f.start, err = s.baseline()
	if err != nil {
		return f, err
	}
	began := time.Now()
	err = each(stopped+running, 8, func(i int) error {
		settings := fmt.Sprintf(`{"memory": "256m", "env": {"API_KEY": "key-%032d"}, "labels": {"chat": "%d"}}`, i, i)
		_, err := s.send(http.MethodPut, sandboxPath(i), settings)
		return err
	})
	if err != nil {
		return f, err
	}
	f.creating = time.Since(began)
	f.stored, err = s.usage()
	if err != nil {
		return f, err
	}

	began = time.Now()
	err = each(running, 4, func(i int) error {
		result, err := s.send(http.MethodPost, sandboxPath(i)+"/execute", `{"code": "import os; print(os.environ['API_KEY'])"}`)
		if err == nil && !strings.Contains(string(result), fmt.Sprintf("key-%032d", i)) {
			err = fmt.Errorf("sandbox %d answered %s", i, result)
		}
		return err
	})
	if err != nil {
		return f, err
	}
	f.starting = time.Since(began)
	f.started, err = s.usage()
	if err != nil {
		return f, err
	}
	return f, f.list(s)
}

func (f *sandboxFigures) list(s server) error {
	before, err := s.metrics()
	if err != nil {
		return err
	}
	var body []byte
	times := make([]time.Duration, 11)
	for i := range times {
		began := time.Now()
		body, err = s.call(http.MethodGet, "/api/sandboxes")
		if err != nil {
			return err
		}
		times[i] = time.Since(began)
	}
	after, err := s.metrics()
	if err != nil {
		return err
	}
	f.listingCPU = (after["process_cpu_seconds_total"] - before["process_cpu_seconds_total"]) / float64(len(times))
	slices.Sort(times)
	f.listing = times[len(times)/2]

	var list struct{ Sandboxes []struct{ State string } }
	if err := json.Unmarshal(body, &list); err != nil {
		return err
	}
	states := map[string]int{}
	for _, sandbox := range list.Sandboxes {
		states[sandbox.State]++
	}
	if states["stopped"] != f.stopped || states["idle"] != f.running {
		return fmt.Errorf("the sandboxes' states are %v", states)
	}
	return nil
}

func (f *sandboxFigures) bytesPerStopped() int {
	return (f.stored.bytes - f.start.bytes) / (f.stopped + f.running)
}

func (f *sandboxFigures) missedTargets() (err error) {
	if f.bytesPerStopped() >= maxStoppedBytes {
		err = errors.New("a stopped sandbox costs the server 5 kB or more")
	}
	if f.listing >= maxListing {
		err = errors.Join(err, errors.New("listing the sandboxes takes 100 ms or more"))
	}
	return err
}

func (f *sandboxFigures) print(w io.Writer) {
	fmt.Fprintf(w, "%d sandboxes created in %.1f s, and %d of them started in %.1f s\n",
		f.stopped+f.running, f.creating.Seconds(), f.running, f.starting.Seconds())
	fmt.Fprintf(w, "listing them all: median %.1f ms, with %.1f ms of the server's CPU\n", f.listing.Seconds()*1000, f.listingCPU*1000)
	fmt.Fprintf(w, "server memory for each stopped sandbox: %.1f kB\n\n", float64(f.bytesPerStopped())/1000)
	printUsage(w, []string{"at the start", "all stopped", "some running"}, f.start, f.stored, f.started)
}
