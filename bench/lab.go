package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// The values that the rows vary.
const (
	plain   = "plain"
	ipython = "ipython"
	kern    = "kern"
	builtin = "builtin"
)

// lab holds the tools, a scratch folder and whatever the current experiment has started.
type lab struct {
	ctx     context.Context
	quick   bool
	binary  string
	tools   string
	library string // the folder that holds the Python library
	scratch string
	running []func()
}

func newLab(ctx context.Context, o options) (*lab, error) {
	l := &lab{ctx: ctx, quick: o.quick}
	var err error
	l.binary, err = resolve(o.binary)
	if err == nil {
		l.tools, err = resolve(filepath.Join(o.root, ".tools"))
	}
	if err == nil {
		l.library, err = resolve(filepath.Join(o.root, "clients", "python"))
	}
	if err != nil {
		return nil, fmt.Errorf("%w; run `make bench` at the top of the checkout", err)
	}
	l.scratch, err = os.MkdirTemp("", "kern-kernel-bench-")
	return l, err
}

func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func (l *lab) close() {
	l.stopAll()
	_ = os.RemoveAll(l.scratch)
}

func (l *lab) onStop(stop func()) { l.running = append(l.running, stop) }

func (l *lab) stopAll() {
	for _, stop := range slices.Backward(l.running) {
		stop()
	}
	l.running = nil
}

func (l *lab) tool(name string) string { return filepath.Join(l.tools, name) }

func (l *lab) python() string { return l.tool("venv/bin/python") }

func (l *lab) node() string { return l.tool("node-oldest/bin/node") }

func (l *lab) folder() (string, error) { return os.MkdirTemp(l.scratch, "") }

// command runs in a private environment, so that nobody's settings, start-up files or history count.
// The cache outlasts the run: it holds the peer's image.
func (l *lab) command(ctx context.Context, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = l.scratch
	cmd.Env = []string{
		"PATH=" + filepath.Dir(argv[0]) + ":/usr/local/bin:/usr/bin:/bin",
		"HOME=" + filepath.Join(l.scratch, "home"),
		"XDG_CACHE_HOME=" + l.tool("bench/cache"),
		"KERN_BIN=" + l.tool("venv/bin/kern"),
		"LANG=C.UTF-8",
	}
	_ = os.Mkdir(filepath.Join(l.scratch, "home"), 0o700)
	if dir, ok := os.LookupEnv("XDG_RUNTIME_DIR"); ok { // kern finds the user's cgroups through it
		cmd.Env = append(cmd.Env, "XDG_RUNTIME_DIR="+dir)
	}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// output runs a command to its end and returns what it printed.
func (l *lab) output(argv ...string) (string, error) {
	out, err := l.command(l.ctx, argv...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w: %s", filepath.Base(argv[0]), err, tail(string(exit.Stderr)))
	}
	return strings.TrimSpace(string(out)), err
}

// process is a program that runs until it is stopped.
type process struct {
	pid   int
	alive context.Context // once the program has ended, its cause quotes the program's stderr
	stop  func()
}

// start runs a program in an empty folder. prepare may be nil.
func (l *lab) start(argv []string, prepare func(*exec.Cmd) error) (*process, error) {
	ctx, cancel := context.WithCancel(l.ctx)
	l.onStop(cancel)
	cmd := l.command(ctx, argv...)
	var err error
	cmd.Dir, err = l.folder()
	if err != nil {
		return nil, err
	}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	if prepare != nil {
		if err := prepare(cmd); err != nil {
			return nil, err
		}
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("%w; `make bench` installs the peers", err)
	}
	alive, ended := context.WithCancelCause(context.Background())
	go func() {
		_ = cmd.Wait()
		ended(fmt.Errorf("%s ended (%v): %s", filepath.Base(argv[0]), cmd.ProcessState, tail(stderr.String())))
	}()
	p := &process{pid: cmd.Process.Pid, alive: alive, stop: func() { cancel(); <-alive.Done() }}
	l.onStop(p.stop)
	return p, nil
}

func tail(text string) string {
	text = strings.TrimSpace(text)
	return text[max(0, len(text)-1000):]
}

func freePorts(n int) ([]int, error) {
	var ports []int
	for range n {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return nil, err
		}
		defer listener.Close() // held until all are chosen, so that they differ
		if address, ok := listener.Addr().(*net.TCPAddr); ok {
			ports = append(ports, address.Port)
		}
	}
	return ports, nil
}
