package cellrunner_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

// racingCells gives what each cell prints, and how it fails, when nothing gets in its way.
var racingCells = []struct{ code, prints, failure string }{
	{"print(6 * 7)", "42\n", ""},
	{"print(input())", "typed\n", ""},
	{spin, "", "SandboxTimeout"},
	{"import os; os._exit(3)", "", "InterpreterDied"},
	{"%kern status", "engine       builtin", ""},
	{"%%kern ephemeral\nimport os\nprint('go')\nos.system('yes | head -99999 &')", "go\n", ""},
	{"import threading\nthreading.Timer(0.01, print).start()", "", ""},
}

// anyCall makes one of a kernel's calls, chosen at random. Its error is one that the call gave, or else
// says what is wrong with the outcome.
func anyCall(ctx context.Context, k *cellrunner.Kernel, random *rand.Rand, onEvent func(cellrunner.Event)) error {
	switch n := random.IntN(6 + len(racingCells)); n {
	case 0:
		return k.Restart(ctx)
	case 1:
		k.Interrupt()
		return nil
	case 2:
		return k.SendComm(ctx, cellrunner.Comm{Kind: cellrunner.CommOpen, ID: "c", TargetName: "none"}, nil, onEvent)
	case 3:
		return k.Checkpoint(ctx, "saved")
	case 4:
		_, err := k.Rollback(ctx, "saved")
		return err
	case 5:
		found, err := k.Complete(ctx, "prin", 4)
		if err == nil && len(found.Matches) > 0 && !slices.Equal(found.Matches, []string{"print"}) {
			return fmt.Errorf("completed to %q", found.Matches)
		}
		return err
	default:
		return runRacingCell(ctx, k, n-6, onEvent)
	}
}

func runRacingCell(ctx context.Context, k *cellrunner.Kernel, n int, onEvent func(cellrunner.Event)) error {
	want := racingCells[n]
	answer := func(context.Context, cellrunner.Prompt) (string, error) { return "typed", nil }
	r, err := k.Run(ctx, cell{Code: want.code, OnEvent: onEvent, Input: answer})
	if err != nil {
		return err
	}
	failure := r.Failure()
	if failure == nil && want.failure == "" && strings.Contains(r.Stdout, want.prints) {
		return nil
	}
	// Another caller may interrupt or restart any cell, and a busy machine may hold it past its deadline.
	if failure != nil && slices.Contains([]string{want.failure, "KeyboardInterrupt", "SandboxKilled", "SandboxTimeout"}, failure.Name) {
		return nil
	}
	return fmt.Errorf("%s\ngave %s", want.code, describe(r))
}

// mayComeOfARace lists the errors that one caller can cause another.
func mayComeOfARace(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || regexp.MustCompile(
		`^interrupted$|there is no checkpoint|its kernel was stopped or restarted|The rollback failed`).MatchString(err.Error())
}

func TestCallsThatRaceEachOtherAndCloseLeaveNothing(t *testing.T) {
	cfg := configFor(t, "builtin")
	_, err := cellrunner.RunOnce(t.Context(), cfg, cell{Code: "1"}) // opens the descriptors that stay
	must(t, err)
	descriptors := openDescriptors(t)
	for round, calls := range []int64{1, 30, 30} {
		cfg.Rollback, cfg.Prewarm, cfg.Setup, cfg.Timeout = round != 1, round, "echo ready", 100*time.Millisecond
		var closing, closed atomic.Bool
		onEvent := func(e cellrunner.Event) {
			if closed.Load() {
				t.Errorf("a %s event came after Close", e.Kind)
			}
		}
		sandbox := open(t, cfg)
		k, err := sandbox.NewKernel(cellrunner.KernelOptions{OnLate: onEvent})
		must(t, err)
		var made atomic.Int64
		var callers sync.WaitGroup
		for caller := range 4 {
			callers.Go(func() {
				for random := rand.New(rand.NewPCG(uint64(round), uint64(caller))); !closing.Load(); made.Add(1) {
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(1000))*time.Millisecond)
					err := anyCall(ctx, k, random, onEvent)
					closedMeanwhile := errors.Is(err, cellrunner.ErrClosed) && closing.Load()
					if err != nil && !closedMeanwhile && !mayComeOfARace(err) {
						t.Error(err)
					}
					cancel()
				}
			})
		}
		eventually(t, "the calls", func() bool { return made.Load() >= calls })
		closing.Store(true)
		must(t, k.Close())
		closed.Store(true)
		callers.Wait()
		must(t, sandbox.Close())
		equal(t, len(descendants(os.Getpid())), 0)
	}
	eventually(t, "every descriptor closed", func() bool { return openDescriptors(t) <= descriptors })
}
