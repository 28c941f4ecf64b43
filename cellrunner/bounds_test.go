package cellrunner_test

import (
	"context"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/testenv"
)

func TestAnErrorIsCutAndNeverLost(t *testing.T) {
	testenv.Slow(t)
	cfg := builtin(t)
	cfg.MaxOutput = 1000
	k := kernel(t, cfg)
	ok(t, k, "kept = 1")
	for code, cut := range map[string]bool{
		"raise ValueError('first' + 'é' * 5_000_000 + 'last')":          true,
		"raise ValueError('first' + '\\n' * 100_000 + 'last')":          true,
		"[display(n) for n in range(9)]\nraise ValueError('firstlast')": false,
	} {
		shown := ""
		r := run(t, k, cell{Code: code, OnEvent: func(e cellrunner.Event) {
			if e.Kind == cellrunner.EventError {
				shown += strings.Join(e.Error.Traceback, "\n")
			}
		}})
		wantError(t, r, "ValueError", 1, "first", "last")
		contains(t, shown, "ValueError: first", "last")
		equal(t, strings.Contains(shown, "left out"), cut)
		equal(t, r.Truncated && len(shown)+len(r.Error.Value) < 140_000, true)
		equal(t, ok(t, k, "kept"), "1")
	}
}

func TestAllOfAFrameCountsAgainstTheLimit(t *testing.T) {
	cfg := builtin(t)
	cfg.MaxOutput = 1 << 20
	k := kernel(t, cfg)
	ok(t, k, hostileTools+"import socket\nsend = socket.socket(fileno=os.dup(control)).sendall")
	r := run(t, k, cell{Code: `for _ in range(20): send(frame(36, request(), b'{}', b'{"text/plain": "1"' + b' ' * 400_000 + b'}'))`})
	equal(t, len(r.Results), 2)
	equal(t, r.Truncated, true)
}

func TestAStreamOfPromptsDoesNotHoldTheClock(t *testing.T) {
	k := kernel(t, builtin(t))
	ok(t, k, hostileTools)
	r := run(t, k, cell{
		Code: "until_killed(lambda: os.write(control, frame(39, request(), b'{}')))", Timeout: 200 * time.Millisecond,
		Input: func(ctx context.Context, _ cellrunner.Prompt) (string, error) {
			<-ctx.Done()
			return "", ctx.Err()
		},
	})
	wantFault(t, r, cellrunner.FaultTimeout, 124)
}

func TestTheLargestLimitsWork(t *testing.T) {
	cfg := builtin(t)
	cfg.MaxOutput, cfg.Timeout = math.MaxInt64, math.MaxInt64
	equal(t, ok(t, kernel(t, cfg), "print('a')\ndisplay(1)"), "1")
}

func TestACellKeepsALastByteThatIsNoCharacter(t *testing.T) {
	k := kernel(t, builtin(t))
	for _, ephemeral := range []bool{true, false} {
		equal(t, run(t, k, cell{Code: "import os\nos.write(1, b'caf\\xe9');", Ephemeral: ephemeral}).Stdout, "caf\uFFFD")
	}
	equal(t, ok(t, k, "pass"), "")
}

func TestAnUpdateReachesEveryDisplayOfItsID(t *testing.T) {
	cfg := builtin(t)
	cfg.Shell = cellrunner.ShellIPython
	r := run(t, kernel(t, cfg), cell{Code: "handle = display(1, display_id=True)\nhandle.display(1)\nhandle.update(2)"})
	equal(t, r.Results[0].Text("text/plain")+r.Results[1].Text("text/plain"), "22")
}

func TestATimeoutAdvisesOnlyWhatIsAllowed(t *testing.T) {
	cfg := builtin(t)
	const short, long = 20 * time.Millisecond, 40 * time.Millisecond
	for advice, limits := range map[string][3]time.Duration{
		"Raise the limit with --timeout.": {short, short, 0},
		"`%%kern timeout=40ms`.":          {short, long, 0},
		"`%%kern timeout=1h`.":            {short, 24 * time.Hour, 0},
		"raise it with --max-timeout.":    {short, long, long},
	} {
		cfg.Timeout, cfg.MaxTimeout = limits[0], limits[1]
		wantFault(t, run(t, open(t, cfg), cell{Argv: []string{"sleep", "60"}, Timeout: limits[2]}), cellrunner.FaultTimeout, 124, advice)
	}
}

func TestRestartsMayOverlap(t *testing.T) {
	k := kernel(t, builtin(t))
	var all sync.WaitGroup
	for _, call := range []func(context.Context) error{k.Ready, k.Restart, k.Restart, k.Ready, k.Restart} {
		all.Go(func() {
			if err := call(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	equal(t, ok(t, k, "1"), "1")
}

func TestARestartEndsACheckpointThatHangs(t *testing.T) {
	sandbox := open(t, builtin(t))
	k, err := sandbox.NewKernel(cellrunner.KernelOptions{})
	must(t, err)
	ok(t, k, "import os, time\nos.register_at_fork(before=lambda: (open('forking', 'w').close(), time.sleep(60)))")
	saved := make(chan error, 1)
	go func() { saved <- k.Checkpoint(t.Context(), "stuck") }()
	eventually(t, "the fork", func() bool {
		_, err := sandbox.Workspace().ReadFile("forking")
		return err == nil
	})
	must(t, k.Restart(t.Context()))
	contains(t, receive(t, saved).Error(), "restarted")
}
