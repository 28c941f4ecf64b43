package cellrunner_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

type command = cellrunner.Command

func startCommand(t *testing.T, k *cellrunner.Kernel, c command) *cellrunner.Job {
	t.Helper()
	job, err := k.StartCommand(t.Context(), c)
	must(t, err)
	return job
}

// sh runs a command line that must succeed, and returns what it printed.
func sh(t *testing.T, k *cellrunner.Kernel, line string) string {
	t.Helper()
	r := startCommand(t, k, command{Command: line}).Wait()
	if !r.Success {
		t.Fatalf("%s\nfailed: %s", line, describe(r))
	}
	return r.Stdout
}

// background returns once the command has printed something, and returns that too.
func background(t *testing.T, k *cellrunner.Kernel, line string) (job *cellrunner.Job, printed string) {
	t.Helper()
	job = startCommand(t, k, command{Command: line, Background: true})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_ = job.Follow(ctx, func(e cellrunner.Event) {
		printed += e.Text
		cancel()
	})
	return job, printed
}

// sleepers counts the box's processes that are called sleep.
const sleepers = `n=0; for f in /proc/[0-9]*/stat; do read -r _ name state _ 2>/dev/null <$f && [[ $name$state == '(sleep)'[!Z] ]] && ((++n)); done; echo $n`

func TestCommandsShareTheKernelsBox(t *testing.T) {
	onBothEngines(t, func(t *testing.T, cfg config) {
		cfg.Commands, cfg.Env = true, []string{"GIVEN=1"}
		k := kernel(t, cfg)
		const probe = `grep -E '^(Uid|Cap|Seccomp|NoNewPrivs|SigIgn|SigBlk)' /proc/self/status; readlink /proc/self/ns/{user,net,mnt,pid}; ` +
			`cat /proc/self/cgroup; ulimit -c -u -n; echo $GIVEN $HOME $PWD $PATH; ls /proc/self/fd`
		ofCell := ok(t, k, fmt.Sprintf("import subprocess; open('/tmp/x', 'w').write('shared'); _ = subprocess.run(['bash', '-c', %q])", probe))
		equal(t, sh(t, k, probe), ofCell)
		equal(t, sh(t, k, "cat /tmp/x; node -p '6 * 7'; mkdir sub"), "shared42\n")
		wantFault(t, startCommand(t, k, command{Argv: []string{"python", "-c", escape}}).Wait(), cellrunner.FaultEscapeBlocked, 159)

		r := startCommand(t, k, command{
			Command: `echo $PWD $GIVEN; /bin/cat /dev/stdin; printf 'e\377\303' >&2; : >made; exit 3`,
			Dir:     "sub", Env: []string{"GIVEN=2", "PATH=/nowhere"}, Stdin: strings.Repeat("é", 100_000),
		}).Wait()
		equal(t, r.Stdout, "/workspace/sub 2\n"+strings.Repeat("é", 100_000))
		equal(t, fmt.Sprint(r.Stderr, r.ExitCode, r.Fault == nil, len(r.Files)), "e\uFFFD\uFFFD3 true 1")
		equal(t, sh(t, k, "echo $PWD $GIVEN"), "/workspace 1\n")
		equal(t, startCommand(t, k, command{Argv: []string{"no-such-program"}}).Wait().ExitCode, 127)
		equal(t, startCommand(t, k, command{Argv: []string{"/tmp/x"}}).Wait().ExitCode, 126)
		equal(t, startCommand(t, k, command{Command: "kill -9 $$"}).Wait().ExitCode, 137)

		// Beside a cell, whose interrupt does not reach it.
		waiter, _ := background(t, k, "mkfifo /tmp/go; echo; cat /tmp/go")
		r = run(t, k, cell{Code: "x = 1; print(flush=True); import time; time.sleep(100)", OnEvent: whenPrinted(func() {
			equal(t, sh(t, k, "echo beside"), "beside\n")
			k.Interrupt()
		})})
		wantError(t, r, "KeyboardInterrupt", 1)
		sh(t, k, "echo on >/tmp/go")
		equal(t, waiter.Wait().Stdout, "\non\n")

		// A kill and a timeout end the whole tree, and nothing else.
		bystander, _ := background(t, k, "echo; exec sleep 100")
		const tree = "(env -i setsid sleep 100 &); trap '' INT TERM; sleep 100 & echo started; wait"
		job, _ := background(t, k, tree)
		job.Kill()
		wantFault(t, job.Wait(), cellrunner.FaultKilled, 137, "on request")
		r = startCommand(t, k, command{Command: tree, Timeout: 300 * time.Millisecond}).Wait()
		wantFault(t, r, cellrunner.FaultTimeout, 124, "300ms")
		equal(t, sh(t, k, sleepers)+ok(t, k, "x"), "1\n1")

		// What a command leaves behind goes on, and can still write.
		left := startCommand(t, k, command{Command: "(cat /tmp/go; exec sleep 100) & echo first"})
		equal(t, left.Wait().Stdout, "first\n")
		sh(t, k, "echo late >/tmp/go")
		eventually(t, "late output", func() bool { return left.Wait().Stdout == "first\nlate\n" })
		left.Kill()
		equal(t, sh(t, k, sleepers), "1\n")

		must(t, k.Checkpoint(t.Context(), "a"))
		_, err := k.Rollback(t.Context(), "a")
		must(t, err)
		wantFault(t, bystander.Wait(), cellrunner.FaultKilled, 137, "rolled back")
		job, _ = background(t, k, tree)
		must(t, k.Restart(t.Context()))
		wantFault(t, k.Job(job.ID()).Wait(), cellrunner.FaultKilled, 137, "restarted")
		job, _ = background(t, k, tree)
		run(t, k, cell{Code: segfault})
		wantFault(t, job.Wait(), cellrunner.FaultKilled, 137, "SIGSEGV")
		// Under kern a process of the box starts the commands, and the box's code can reach it.
		if cfg.Engine == warmbox.EngineKern {
			const spawner = `$(grep -lx 'Name:.reaper' /proc/[0-9]*/status | cut -d/ -f3 | grep -vx 1)`
			sh(t, k, "p="+spawner+"; kill -TERM $p && kill -STOP $p && ! cat /proc/$p/environ && ! grep -h ^CapEff /proc/$p/status | grep '[1-9]'")
			sh(t, k, "kill -KILL "+spawner)
			_, err = k.StartCommand(t.Context(), command{Command: "true"})
			contains(t, fmt.Sprint(err), "Restart it")
			must(t, k.Restart(t.Context()))
		}
		job, _ = background(t, k, tree)
		must(t, k.Close())
		wantFault(t, job.Wait(), cellrunner.FaultKilled, 137, "stopped")
	})
}

func TestCommandsAreHeldToTheLimits(t *testing.T) {
	cfg := builtin(t)
	cfg.Commands, cfg.Language, cfg.Memory, cfg.MaxOutput, cfg.AfterFault = true, cellrunner.Node, 150<<20, 1000, cellrunner.AfterFaultRefuse
	k := kernel(t, cfg)
	job := startCommand(t, k, command{Command: "seq 100000"})
	r := job.Wait()
	equal(t, fmt.Sprint(len(r.Stdout), r.Truncated, strings.HasSuffix(r.Stdout, "\n100000\n")), "1000 true true")
	var followed string
	must(t, job.Follow(t.Context(), func(e cellrunner.Event) { followed += e.Text }))
	contains(t, followed, "587895 bytes of stdout are left out", r.Stdout)

	for phrase, bad := range map[string]command{
		"either":      {},
		"a command o": {Command: "true", Argv: []string{"true"}},
		"no such":     {Command: "true", Dir: "missing"},
		"NUL":         {Command: "a\x00"},
		"NAME=value":  {Command: "true", Env: []string{"a b=c"}},
		"max-timeout": {Command: "true", Timeout: time.Hour},
		"in a file":   {Command: strings.Repeat(":", 200_000)},
	} {
		if _, err := k.StartCommand(t.Context(), bad); !errors.Is(err, cellrunner.ErrInvalid) || !strings.Contains(err.Error(), phrase) {
			t.Errorf("want a refusal with %q, got %v", phrase, err)
		}
	}

	r = startCommand(t, k, command{Argv: []string{"python", "-c", hog}}).Wait()
	wantFault(t, r, cellrunner.FaultOOM, 137, "memory limit", "every process")
	equal(t, r.StateLost, true)
	_, err := k.StartCommand(t.Context(), command{Command: "true"})
	contains(t, fmt.Sprint(err), "Restart the kernel")
}

func TestDialReachesOnlyTheBox(t *testing.T) {
	onBothEngines(t, func(t *testing.T, cfg config) {
		outside, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer outside.Close()
		hostPort := outside.Addr().(*net.TCPAddr).Port
		for _, network := range []bool{false, true} {
			cfg.Commands, cfg.Language, cfg.Network = true, cellrunner.Bash, network
			cfg.Allow = []string{fmt.Sprint("connect=localhost:", hostPort)}
			k := kernel(t, cfg)
			_, printed := background(t, k, `python -Sc "
import socket, select
addresses = [('127.0.0.1', socket.AF_INET), ('0.0.0.0', socket.AF_INET), ('::1', socket.AF_INET6)]
servers = []
for host, family in addresses:
    try: servers.append(socket.create_server((host, 0), family=family))
    except OSError: assert host == '::1'
print(' '.join(str(s.getsockname()[1]) for s in servers))
while True:
    for s in select.select(servers, [], [])[0]: s.accept()[0].send(b'inside')"`)
			for field := range strings.FieldsSeq(printed) {
				var port int
				_, err := fmt.Sscan(field, &port)
				must(t, err)
				conn, err := k.Dial(t.Context(), port)
				must(t, err)
				said, _ := io.ReadAll(conn)
				conn.Close()
				equal(t, string(said), "inside")
			}
			if _, err := k.Dial(t.Context(), hostPort); !errors.Is(err, cellrunner.ErrNotListening) {
				t.Errorf("with network %v, the host's own port gave %v", network, err)
			}
		}
	})
}
