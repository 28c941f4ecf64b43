package cellrunner_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

// anyCall makes one of a kernel's calls, chosen at random.
func anyCall(ctx context.Context, k *cellrunner.Kernel, random *rand.Rand, onEvent func(cellrunner.Event)) (err error) {
	cells := []string{
		"1", "input()", spin, "import os; os._exit(3)", "%kern status", "%%kern ephemeral\nimport os\nos.system('yes | head -99999 &')",
		"import threading\nthreading.Timer(0.01, print).start()",
	}
	switch n := random.IntN(6 + len(cells)); n {
	case 0:
		err = k.Restart(ctx)
	case 1:
		k.Interrupt()
	case 2:
		err = k.SendComm(ctx, cellrunner.Comm{Kind: cellrunner.CommOpen, ID: "c", TargetName: "none"}, nil, onEvent)
	case 3:
		err = k.Checkpoint(ctx, "saved")
	case 4:
		_, err = k.Rollback(ctx, "saved")
	case 5:
		_, err = k.Complete(ctx, "pr", 2)
	default:
		answer := func(context.Context, cellrunner.Prompt) (string, error) { return "", nil }
		_, err = k.Run(ctx, cell{Code: cells[n-6], OnEvent: onEvent, Input: answer})
	}
	return err
}

func TestCallsThatRaceEachOtherAndCloseLeaveNothing(t *testing.T) {
	cfg := configFor(t, "builtin")
	must(t, open(t, cfg).Close())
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
					if err := anyCall(ctx, k, random, onEvent); errors.Is(err, cellrunner.ErrClosed) && !closing.Load() {
						t.Error("an open kernel said that it was closed")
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
