package cellrunner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
)

// TestMain also covers the tests on real boxes.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a kernel on stand-in interpreters, under a clock that moves only when every goroutine waits.
type rig struct {
	*testing.T
	*Kernel
	supply *standInSupply
	late   chan Event
}

// onStandIn also checks that closing leaves no interpreter or copy.
func onStandIn(t *testing.T, cfg Config, test func(rig)) {
	synctest.Test(t, func(t *testing.T) {
		cfg.SkipFiles, cfg.Timeout = true, time.Hour
		cfg, err := cfg.complete()
		r := rig{T: t, supply: &standInSupply{}, late: make(chan Event, 100)}
		r.must(err)
		r.supply.life, r.supply.end = context.WithCancel(context.Background())
		sb := newSandbox(cfg)
		sb.boxes = r.supply
		r.Kernel, err = sb.NewKernel(KernelOptions{OnLate: func(e Event) { r.late <- e }})
		r.must(err)
		defer sb.Close()
		test(r)
		r.must(sb.Close())
		r.wantPhase(closed, StateStopped)
		if slices.ContainsFunc(r.supply.started, (*standIn).Alive) {
			t.Error("an interpreter is left")
		}
		if slices.ContainsFunc(r.supply.copies, func(c *standInCopy) bool { return c.discards.Load() != 1 }) {
			t.Error("a copy was not used up exactly once")
		}
	})
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) wantPhase(want phase, status string) {
	r.Helper()
	synctest.Wait()
	if got := r.lifecycle.current().phase; got != want || r.Status().State != status {
		r.Fatalf("the kernel is %s (%s), want %s (%s)", got, r.Status().State, want, status)
	}
}

// outcome runs a cell, and returns "ok" or the name of its failure, then " lost" if it tells of lost variables.
func (r rig) outcome(code string) string {
	result, err := r.Kernel.Run(r.Context(), Cell{Code: code})
	if err != nil {
		return err.Error()
	}
	name := "ok"
	if failure := result.Failure(); failure != nil {
		name = failure.Name
	}
	if result.StateLost {
		name += " lost"
	}
	return name
}

func (r rig) want(code, outcome string) {
	r.Helper()
	if got := r.outcome(code); got != outcome {
		r.Errorf("%q gave %q, want %q", code, got, outcome)
	}
}

// behind runs do until it has to wait, and returns a function that waits for its end.
func behind(do func()) (wait func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		do()
	}()
	synctest.Wait()
	return func() { <-done }
}

func (r rig) comm(id string) {
	if err := r.SendComm(r.Context(), Comm{Kind: CommMsg, ID: id}, nil, nil); err != nil {
		r.Error(err)
	}
}

func (r rig) wantRequests(want string) {
	r.Helper()
	synctest.Wait()
	r.supply.mu.Lock()
	defer r.supply.mu.Unlock()
	if got := strings.Join(r.supply.requests, " "); got != want {
		r.Errorf("the interpreters got %q, want %q", got, want)
	}
}

func TestAKernelStartsRunsRestartsAndCloses(t *testing.T) {
	onStandIn(t, Config{}, func(r rig) {
		r.wantPhase(starting, StateStarting)
		r.must(r.Ready(r.Context()))
		r.wantPhase(ready, StateIdle)
		cell := behind(func() { r.want("wait", "ok") })
		r.wantPhase(ready, StateBusy)
		cell()

		restart := behind(func() { r.must(r.Restart(r.Context())) })
		r.wantPhase(stopping, StateStopped)
		time.Sleep(shutdownGrace)
		r.wantPhase(starting, StateStarting)
		restart()
		r.wantPhase(ready, StateIdle)
		if e := <-r.late; e.Kind != EventReset {
			r.Errorf("the restart gave a %s event", e.Kind)
		}

		r.must(r.Close())
		r.want("1", ErrClosed.Error())
		if err := errors.Join(r.Ready(r.Context()), r.Restart(r.Context())); err.Error() != ErrClosed.Error()+"\n"+ErrClosed.Error() {
			r.Errorf("a closed kernel gave %v", err)
		}
	})
}

func TestAFailedStartIsToldOnceAndTriedAgain(t *testing.T) {
	onStandIn(t, Config{}, func(r rig) {
		r.supply.failNext.Store(true)
		if fault, ok := errors.AsType[*Fault](r.Ready(r.Context())); !ok || fault.Message != "no box today" {
			r.Errorf("Ready gave %v", fault)
		}
		r.wantPhase(failed, StateStopped)
		r.want("1", "SandboxStartupFailed")
		r.wantPhase(empty, StateStopped)
		r.want("2", "ok")

		r.supply.failNext.Store(true)
		if r.Restart(r.Context()) == nil {
			r.Error("a restart that found no box gave no error")
		}
		r.must(r.Restart(r.Context()))
		r.wantRequests("2")
	})
}

func TestWhatFollowsALoss(t *testing.T) {
	for _, c := range []struct {
		policy     AfterFault
		next       string
		thenPhase  phase
		thenStatus string
	}{
		{AfterFaultRestart, "ok", ready, StateIdle},
		{AfterFaultRefuse, "SandboxTimeout lost", lost, StateStopped},
		{AfterFaultEphemeral, "ok", lost, StateIdle},
	} {
		onStandIn(t, Config{AfterFault: c.policy}, func(r rig) {
			r.want("%kern checkpoint a", "ok")
			r.want("hang", "SandboxTimeout lost")
			r.want("%kern rollback a", "UsageError")
			r.want("next", c.next)
			r.wantPhase(c.thenPhase, c.thenStatus)
			r.want("%kern restart", "ok")
			r.wantPhase(ready, StateIdle)
			r.want("again", "ok")
		})
	}
}

func TestALossBetweenCellsIsToldAtOnceAndByTheNextCell(t *testing.T) {
	onStandIn(t, Config{AfterFault: AfterFaultRestart}, func(r rig) {
		r.want("1", "ok")
		r.supply.latest().end(interp.Memory)
		r.wantPhase(lost, StateStopped)
		if failure, reset := <-r.late, <-r.late; failure.Error.Name != "SandboxOOM" || reset.Kind != EventReset {
			r.Errorf("got %+v and %+v", failure, reset)
		}
		_, err := r.Complete(r.Context(), "query", 0) // starts an interpreter, and must not use up the news
		r.must(err)
		r.wantPhase(ready, StateIdle)
		r.want("2", "ok lost")
		r.want("3", "ok")
	})
}

func TestRollbackKeepsTheKernelReadyOrLosesIt(t *testing.T) {
	onStandIn(t, Config{Rollback: true, AfterFault: AfterFaultRestart}, func(r rig) {
		r.want("%kern checkpoint a", "ok")
		r.want("crash", "InterpreterDied")
		r.wantPhase(ready, StateIdle)
		r.want("%kern rollback a", "ok")
		r.want("escape", "SandboxEscapeBlocked lost")

		r.want("%kern checkpoint b", "ok")
		r.supply.latest().failResume = true
		r.want("%kern rollback b", "SandboxKilled lost")
		r.wantPhase(lost, StateStopped)

		r.want("1", "ok")
		r.supply.latest().failResume = true
		r.want("crash", "InterpreterDied lost")
	})
}

func TestAnEphemeralKernelLosesNothing(t *testing.T) {
	onStandIn(t, Config{Ephemeral: true}, func(r rig) {
		r.want("crash", "InterpreterDied")
		r.wantPhase(empty, StateIdle)
		if _, err := r.Complete(r.Context(), "crash", 0); err == nil {
			r.Error("a query that crashed gave no error")
		}
		r.wantPhase(empty, StateIdle)
		r.must(r.Restart(r.Context()))
		r.want("1", "ok")
	})
}

func TestAnInterruptEndsACellThatWaitsForItsBox(t *testing.T) {
	onStandIn(t, Config{}, func(r rig) {
		cell := behind(func() { r.want("never", "KeyboardInterrupt") })
		r.Interrupt()
		cell()
		r.wantPhase(starting, StateStarting)
		r.Interrupt() // reaches nobody
		r.want("wait", "ok")
		r.wantRequests("wait")
	})
}

func TestRequestsKeepTheirOrderAndACommRunsBesideACell(t *testing.T) {
	onStandIn(t, Config{}, func(r rig) {
		r.must(r.Ready(r.Context()))
		ends := []func(){behind(func() { r.want("wait", "KeyboardInterrupt") })}
		for n := range 3 {
			ends = append(ends, behind(func() { r.want(fmt.Sprint("cell", n), "ok") }))
		}
		ctx, cancel := context.WithCancel(r.Context())
		withdrawn := behind(func() { _, _ = r.Kernel.Run(ctx, Cell{Code: "withdrawn"}) })
		cancel()
		withdrawn()
		r.comm("quick")
		ends = append(ends, behind(func() { r.comm("wait") }), behind(func() { r.comm("last") }))
		r.wantRequests("wait quick wait")

		r.Interrupt() // reaches the cell, and the next cell then waits for the comm
		r.wantRequests("wait quick wait")
		r.wantPhase(ready, StateBusy)
		r.Interrupt()
		r.wantRequests("wait quick wait cell0 last cell1 cell2") // beside the first cell that runs
		for _, wait := range ends {
			wait()
		}
	})
}

func TestARestartGoesFirstAndInsists(t *testing.T) {
	onStandIn(t, Config{}, func(r rig) {
		r.must(r.Ready(r.Context()))
		running := behind(func() { r.want("hang", "SandboxKilled lost") })
		waiting := behind(func() { r.want("next", "ok") })
		r.must(r.Restart(r.Context()))
		running()
		waiting()
	})
}

func TestClosingRefusesWhatWaits(t *testing.T) {
	onStandIn(t, Config{}, func(r rig) {
		r.must(r.Ready(r.Context()))
		running := behind(func() { r.want("wait", "KeyboardInterrupt") })
		waiting := behind(func() { r.want("never", ErrClosed.Error()) })
		r.must(r.Close())
		running()
		waiting()
		r.wantRequests("wait")
	})
}

func TestAMoveThatIsNotListedPanics(t *testing.T) {
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "from empty to lost") {
			t.Errorf("got %s", got)
		}
	}()
	newLifecycle().moveTo(state{phase: lost})
}
