package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
)

// standIn answers a router as a worker does, and runs nothing.
type standIn struct {
	id string

	mu        sync.Mutex
	sandboxes map[string]bool
	digest    string
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	var answer any = map[string]bool{"success": true}
	if call, ok := strings.CutPrefix(r.URL.Path, clusterapi.Prefix); ok {
		var asked clusterapi.Request
		_ = json.Unmarshal(body, &asked) // the router wrote it
		answer = s.answer(call, asked)
	} else if rest, ok := strings.CutPrefix(r.URL.Path, "/api/sandboxes/"); ok {
		name, _, _ := strings.Cut(rest, "/")
		if ticket := r.Header.Get(clusterapi.TicketHeader); ticket != "" && ticket != clusterapi.NoSandbox {
			s.sandboxes[name] = true
		} else if !s.sandboxes[name] {
			w.Header().Set(clusterapi.WorkerHeader, s.id)
			w.WriteHeader(http.StatusMisdirectedRequest)
		}
	}
	_ = json.NewEncoder(w).Encode(answer) // the router notices
}

func (s *standIn) answer(call string, asked clusterapi.Request) any {
	var found clusterapi.Finding
	switch call {
	case clusterapi.CallStatus:
		return clusterapi.Status{ID: s.id, Lasts: true, Ready: true}
	case clusterapi.CallList: // it is asked for before there are any
		return []clusterapi.Key{}
	case clusterapi.CallPeers:
		s.digest = clusterapi.Digest(asked.Join)
		return asked.Join
	case clusterapi.CallFind:
		if s.sandboxes[asked.Key.Name] {
			found.Holding = clusterapi.Present
		}
		if asked.PeersDigest != s.digest {
			found.Peers = []clusterapi.Peer{}
		}
	}
	return found
}

// site is a router over stand-ins, which last as long as the process.
type site struct {
	*server
	ids     []string
	service string
	made    int
}

func newSite(workers int) (_ *site, err error) {
	s := &site{service: "bench-" + uuid.NewString()[:8]}
	var flags []string
	var slices []any
	for n := range workers {
		listener, err := net.Listen("tcp", cmp.Or(*kubernetes, "127.0.0.1")+":0")
		if err != nil {
			return nil, err
		}
		s.ids = append(s.ids, uuid.NewString())
		go func(id string) { _ = http.Serve(listener, &standIn{id: id, sandboxes: map[string]bool{}}) }(s.ids[n])
		flags = append(flags, "--worker=http://"+listener.Addr().String())
		slices = append(slices, json.RawMessage(fmt.Sprintf(`{"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice",
			"metadata": {"name": "%s-%d", "labels": {"kubernetes.io/service-name": %[1]q}}, "addressType": "IPv4",
			"ports": [{"port": %[3]d}], "endpoints": [{"addresses": [%[4]q]}]}`, s.service, n, listener.Addr().(*net.TCPAddr).Port, *kubernetes)))
	}
	if *kubernetes != "" {
		list, _ := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": slices}) // of valid JSON
		create := exec.Command("kubectl", "create", "-f", "-")
		create.Stdin, create.Stderr = bytes.NewReader(list), os.Stderr
		if !strings.HasSuffix(os.Getenv("KUBECONFIG"), "/build/cluster/kubeconfig") {
			return nil, errors.New("-kubernetes leaves objects behind, so run it with tests/cluster/cluster.py")
		} else if err := create.Run(); err != nil {
			return nil, err
		}
		flags = []string{"--kubernetes-service=" + s.service}
	}
	s.server, err = start("kern-router", append(flags, "--drain=0s")...)
	return s, err
}

// cpu returns the processor time that the router has used.
func (s *server) cpu() (used time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", s.Process.Pid))
	for _, path := range threads {
		var nanoseconds int64
		text, _ := os.ReadFile(path)
		_, _ = fmt.Sscan(string(text), &nanoseconds) // a thread that has ended counts nothing
		used += time.Duration(nanoseconds)
	}
	return used
}

func measureScale() error {
	var sites []*site
	for _, workers := range []int{2, *many} {
		s, err := newSite(workers)
		if err != nil {
			return err
		}
		defer s.stop()
		sites = append(sites, s)
	}
	fmt.Printf("\n%-28s %21s %21s\n", "Stand-ins", "median ms", "router's CPU, ms")
	fmt.Printf("%-28s %10d %10d %10d %10d\n", "", 2, *many, 2, *many)
	for _, kind := range []struct {
		name    string
		count   int
		request func(s *site, n int) error
	}{
		{"a new sandbox", *requests / 10, func(s *site, _ int) error {
			s.made++
			return s.ask(http.MethodPut, fmt.Sprint("/api/sandboxes/s", s.made-1), "")
		}},
		{"a cell in a sandbox", *requests, func(s *site, n int) error {
			return s.ask(http.MethodPost, fmt.Sprintf("/api/sandboxes/s%d/execute", n%s.made), cell)
		}},
		{"a cell on a kernel", *requests, func(s *site, n int) error {
			return s.ask(http.MethodPost, "/api/kernels/"+s.ids[n%len(s.ids)]+"/execute", cell)
		}},
		{"a run", *requests, func(s *site, _ int) error { return s.ask(http.MethodPost, "/api/run", cell) }},
	} {
		var took [2]times
		var cpu [2]time.Duration
		for range rounds {
			for i, s := range sites {
				before := s.cpu()
				if err := took[i].take(max(1, kind.count/rounds), func() error { return kind.request(s, len(took[i])) }); err != nil {
					return err
				}
				cpu[i] += s.cpu() - before
			}
		}
		each := func(i int) float64 { return cpu[i].Seconds() * 1000 / float64(len(took[i])) }
		fmt.Printf("%-28s %10.3f %10.3f %10.3f %10.3f\n", kind.name, took[0].at(0.5), took[1].at(0.5), each(0), each(1))
	}
	before := [2]time.Duration{sites[0].cpu(), sites[1].cpu()}
	time.Sleep(5 * time.Second)
	idle := func(i int) float64 { return (sites[i].cpu() - before[i]).Seconds() * 1000 / 5 }
	fmt.Printf("%-28s %21s %10.3f %10.3f\n", "a second with no request", "", idle(0), idle(1))
	return nil
}
