// Command router measures what kern-router adds to a cell, and what a request costs it with few workers
// and with many. It starts all that it measures, on this machine.
//
//	make build && go run ./bench/router
//	python3 tests/cluster/cluster.py up 0 && python3 tests/cluster/cluster.py run go run ./bench/router -kubernetes 10.77.0.1
package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gorilla/websocket"
)

const (
	token = "a-token-for-the-benchmark"
	cell  = `{"code": "1 + 1"}`
	// rounds alternate between the things that are compared, so that other load falls on each alike.
	rounds = 20
)

var (
	bin        = flag.String("bin", "bin", "the folder of kern-kernel and kern-router")
	requests   = flag.Int("requests", 4000, "requests of each kind")
	many       = flag.Int("workers", 200, "the larger number of stand-ins")
	kubernetes = flag.String("kubernetes", "", "list the stand-ins, at this address, in the test cluster; default: --worker")
)

func main() {
	flag.Parse()
	if err := errors.Join(measureCells(), measureScale()); err != nil {
		fmt.Fprintln(os.Stderr, "router:", err)
		os.Exit(1)
	}
}

// server is a running kern-kernel serve or kern-router.
type server struct {
	*exec.Cmd
	url string
}

func start(program string, args ...string) (*server, error) {
	cmd := exec.Command(filepath.Join(*bin, program), append(args, "--listen=127.0.0.1:0", "--log-level=error")...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "KERN_KERNEL_TOKEN="+token), os.Stderr
	out, err := cmd.StdoutPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		return nil, err
	}
	line, _ := bufio.NewReader(out).ReadString('\n')
	s := &server{cmd, regexp.MustCompile(`http://[0-9.:]+`).FindString(line)}
	if s.url == "" {
		s.stop()
		return nil, fmt.Errorf("%s did not start", program)
	}
	return s, nil
}

func (s *server) stop() {
	_ = s.Process.Signal(os.Interrupt) // it may have ended
	_ = s.Wait()
}

func (s *server) ask(method, path, body string) error {
	r, _ := http.NewRequest(method, s.url+path, strings.NewReader(body)) // the URL has been parsed before
	r.Header.Set("Authorization", "token "+token)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode > http.StatusCreated || body == cell && !strings.Contains(string(text), `"success":true`) {
		return fmt.Errorf("%s %s: %s", method, path, text)
	}
	return err
}

// link returns a function that runs a cell as the libraries do.
func (s *server) link() (func() error, error) {
	ws, _, err := websocket.DefaultDialer.Dial("ws"+s.url[4:]+"/api/sandboxes/a/link?token="+token, nil)
	if err != nil {
		return nil, err
	}
	call := func(message string) error {
		err := ws.WriteMessage(websocket.TextMessage, []byte(message))
		_, answer, readErr := ws.ReadMessage()
		if !strings.HasPrefix(string(answer), `{"result"`) {
			return errors.Join(fmt.Errorf("the link answered %q", answer), err, readErr)
		}
		return nil
	}
	return func() error { return call(`{"op": "run", "kernel": "own", "code": "1 + 1"}`) }, call(`{"op": "open", "options": {}}`)
}

// times are those of one kind of request.
type times []time.Duration

func (t *times) take(count int, request func() error) error {
	for range count {
		began := time.Now()
		if err := request(); err != nil {
			return err
		}
		*t = append(*t, time.Since(began))
	}
	return nil
}

// at returns a quantile, in milliseconds.
func (t times) at(quantile float64) float64 {
	return slices.Sorted(slices.Values(t))[int(quantile*float64(len(t)))].Seconds() * 1000
}

func measureCells() error {
	worker, err := start("kern-kernel", "serve", "--shell=plain")
	if err != nil {
		return err
	}
	defer worker.stop()
	router, err := start("kern-router", "--worker="+worker.url, "--drain=0s")
	if err != nil {
		return err
	}
	defer router.stop()
	overHTTP := func(s *server) func() error {
		return func() error { return s.ask(http.MethodPost, "/api/sandboxes/a/execute", cell) }
	}
	if err := errors.Join(router.ask(http.MethodPut, "/api/sandboxes/a", ""), overHTTP(router)()); err != nil {
		return err
	}
	directLink, err := worker.link()
	routedLink, routedErr := router.link()
	if err := errors.Join(err, routedErr); err != nil {
		return err
	}
	fmt.Printf("%-28s %8s %8s %8s %14s\n", "A warm cell, median ms", "direct", "routed", "added", "added at p99")
	for _, way := range []struct {
		name           string
		direct, routed func() error
	}{{"over HTTP", overHTTP(worker), overHTTP(router)}, {"over a link", directLink, routedLink}} {
		var direct, routed times
		for range rounds {
			count := max(1, *requests/rounds)
			if err := errors.Join(direct.take(count, way.direct), routed.take(count, way.routed)); err != nil {
				return err
			}
		}
		fmt.Printf("%-28s %8.3f %8.3f %8.3f %14.3f\n",
			way.name, direct.at(0.5), routed.at(0.5), routed.at(0.5)-direct.at(0.5), routed.at(0.99)-direct.at(0.99))
	}
	return nil
}
