package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/kern-kernel/kern-kernel/bench/internal/lean"
)

// The peers' names, as the table shows them.
const (
	ipykernelName = "ipykernel"
	xeusName      = "xeus-python"
	xeusRawName   = "xeus-python raw"
)

// A kernelSpec is a command that lacks only `-f CONNECTION_FILE`.
type kernelSpec struct {
	name string
	argv []string
}

func (l *lab) ipykernel() kernelSpec {
	return kernelSpec{ipykernelName, []string{l.python(), "-m", "ipykernel_launcher"}}
}

func (l *lab) xeus() kernelSpec { return kernelSpec{xeusName, []string{l.tool("xeus/bin/xpython")}} }

func (l *lab) xeusRaw() kernelSpec { return kernelSpec{xeusRawName, append(l.xeus().argv, "--raw")} }

// ours runs on ipykernel's interpreter, with every default that flags does not change.
func (l *lab) ours(name, shell, engine string, flags ...string) kernelSpec {
	return kernelSpec{name, append([]string{l.binary, "kernel", "--python", l.python(), "--shell", shell, "--engine", engine}, flags...)}
}

// kernel is a running kernel with a client connected.
type kernel struct {
	*process
	client  *lean.Client
	started time.Time

	connectionFile, key string
	ports               []int
}

// launchKernel leaves it to the caller to connect a client.
func (l *lab) launchKernel(spec kernelSpec) (*kernel, error) {
	ports, err := freePorts(5)
	if err != nil {
		return nil, err
	}
	key := rand.Text()
	connection, err := json.Marshal(map[string]any{
		"transport": "tcp", "ip": "127.0.0.1", "key": key, "signature_scheme": "hmac-sha256",
		"shell_port": ports[0], "iopub_port": ports[1], "stdin_port": ports[2], "control_port": ports[3], "hb_port": ports[4],
	})
	if err != nil {
		return nil, err
	}
	file := filepath.Join(l.scratch, rand.Text()+".json")
	if err := os.WriteFile(file, connection, 0o600); err != nil {
		return nil, err
	}
	k := &kernel{started: time.Now(), connectionFile: file, key: key, ports: ports}
	k.process, err = l.start(slices.Concat(spec.argv, []string{"-f", file}), nil)
	return k, err
}

func (l *lab) startKernel(spec kernelSpec) (*kernel, error) {
	k, err := l.launchKernel(spec)
	if err != nil {
		return nil, err
	}
	k.client, err = lean.DialZeroMQ(k.alive, k.ports[0], k.ports[1], k.key)
	if err != nil {
		k.stop()
		return nil, errors.Join(err, context.Cause(k.alive))
	}
	l.onStop(k.client.Close)
	return k, nil
}

// onKernel is a contender that starts a kernel, runs setup in it, and then measures.
func (l *lab) onKernel(spec kernelSpec, setup string, measure func(*lean.Client, int) (time.Duration, error)) contender {
	return contender{spec.name, func() (sampler, error) {
		k, err := l.startKernel(spec)
		if err == nil && setup != "" {
			_, err = expect(k.client, setup, "")
		}
		return each(func(i int) (time.Duration, error) { return measure(k.client, i) }), err
	}}
}

// smallCode is Python and JavaScript alike. It differs each time, so that nothing can be cached.
func smallCode(i int) (code, value string) {
	return fmt.Sprintf("x = %d; x + 1", i), strconv.Itoa(i + 1)
}

func runSmall(c *lean.Client, i int) (time.Duration, error) {
	code, value := smallCode(i)
	answer, err := expect(c, code, value)
	return answer.Took, err
}

// expect runs a cell that must succeed with the given result, or with none.
func expect(c *lean.Client, code, value string) (lean.Answer, error) {
	answer, err := c.Execute(code)
	if err == nil && (answer.Error != "" || answer.Value != value) {
		err = fmt.Errorf("%q should give %q, but gave %q", code, value, answer.Value+answer.Error)
	}
	return answer, err
}
