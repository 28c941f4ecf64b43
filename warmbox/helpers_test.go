package warmbox

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
)

const systemPython = "/usr/bin/python3"

func onBothEngines(t *testing.T, test func(t *testing.T, engine Engine)) {
	t.Helper()
	for _, engine := range testenv.Engines(t, EngineKern, EngineBuiltin) {
		t.Run(string(engine), func(t *testing.T) {
			if os.Getenv("KERN_BIN") == "" {
				t.Setenv("KERN_BIN", testenv.Kern(t))
			}
			test(t, engine)
		})
	}
	for _, name := range nestings(t) {
		t.Run(name, func(t *testing.T) { test(t, EngineBuiltin) })
	}
}

func launcherFor(t testing.TB, p Policy, interpreters ...*Interpreter) *Launcher {
	t.Helper()
	if p.Workspace == "" {
		p.Workspace = t.TempDir()
	}
	l, err := NewLauncher(p, interpreters...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// running is a box with its descriptors wrapped.
type running struct {
	*Box
	t                       testing.TB
	workspace               string
	control, stdout, stderr *os.File
}

func startIn(t testing.TB, l *Launcher, c Command) *running {
	t.Helper()
	if host := carrierFor(t, l, c); host != nil {
		return startInside(t, l, host, c)
	}
	b, err := l.Start(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return wrapBox(t, l, b)
}

func wrapBox(t testing.TB, l *Launcher, b *Box) *running {
	wrap := func(fd int) *os.File {
		f := os.NewFile(uintptr(fd), "box")
		_ = f.SetDeadline(time.Now().Add(boxtest.Patience))
		return f
	}
	r := &running{Box: b, t: t, workspace: l.policy.Workspace, control: wrap(b.Control), stdout: wrap(b.Stdout), stderr: wrap(b.Stderr)}
	t.Cleanup(r.close)
	return r
}

func (r *running) close() {
	_ = r.Close()
	r.control.Close()
	r.stdout.Close()
	r.stderr.Close()
}

// line reads one line of stdout.
func (r *running) line() string {
	r.t.Helper()
	var line []byte
	for next := make([]byte, 1); ; line = append(line, next[0]) {
		if _, err := r.stdout.Read(next); err != nil {
			r.Kill()
			r.t.Fatalf("stdout: %v after %q; stderr: %s", err, line, boxtest.Must(io.ReadAll(r.stderr)))
		}
		if next[0] == '\n' {
			return string(line)
		}
	}
}

func (r *running) expect(want string) {
	r.t.Helper()
	if got := r.line(); got != want {
		r.t.Fatalf("got %q, want %q", got, want)
	}
}

func awaitExit(t testing.TB, p *Process) Exit {
	t.Helper()
	select {
	case <-p.Done():
	case <-time.After(boxtest.Patience):
		t.Fatal("the process did not end")
	}
	return p.Exit()
}

// outputOf runs a command that must succeed, and returns its trimmed stdout.
func outputOf(t testing.TB, l *Launcher, c Command) string {
	t.Helper()
	r := startIn(t, l, c)
	defer r.close()
	exit := awaitExit(t, r.Main())
	r.Kill()
	stdout, stderr := boxtest.Must(io.ReadAll(r.stdout)), boxtest.Must(io.ReadAll(r.stderr))
	if exit.Code != 0 {
		t.Fatalf("%+v\nstdout: %s\nstderr: %s", exit, stdout, stderr)
	}
	return strings.TrimSpace(string(stdout))
}

func pythonCommand(code string, args ...string) Command {
	return Command{Argv: append([]string{systemPython, "-S", "-u", "-c", code}, args...)}
}

func shellCommand(script string, args ...string) Command {
	return Command{Argv: append([]string{"sh", "-c", script, "sh"}, args...)}
}

func commandOf(i *Interpreter, args ...string) Command {
	return Command{Argv: append([]string{i.Path}, args...), Interpreters: []*Interpreter{i}}
}
