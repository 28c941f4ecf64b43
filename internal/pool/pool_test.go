package pool

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/channels"
	"github.com/kern-kernel/kern-kernel/internal/testenv"
)

const owner = "ada"

func openPool(t *testing.T, maxKernels int) *local {
	t.Helper()
	p, err := Open(t.Context(), Config{
		Sandbox:    cellrunner.Config{Python: testenv.Python(t), Shell: cellrunner.ShellPlain},
		MaxKernels: maxKernels, MaxRuns: 1, Channels: new(channels.Group), Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p.(*local)
}

func kindOf(err error) ErrorKind {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Kind
	}
	return 0
}

func mustPanic(t *testing.T, f func()) {
	t.Helper()
	defer func() {
		if recover() == nil {
			t.Fatal("there was no panic")
		}
	}()
	f()
}

// hookedPool calls beforeStart ahead of each Start.
type hookedPool struct {
	Pool
	beforeStart func()
}

func (p *hookedPool) Start(owner, specName string) (*Kernel, error) {
	p.beforeStart()
	return p.Pool.Start(owner, specName)
}

func TestAPanicWhileAKernelStartsLocksNothing(t *testing.T) {
	p := openPool(t, 1)
	sessions := NewSessions(p, owner)
	change := SessionChange{Path: new("a.ipynb")}

	// The panic comes from inside Start, when it has taken the pool's only place.
	spares := p.spares
	p.spares = nil
	mustPanic(t, func() { _, _ = sessions.Create(change) })
	p.spares = spares

	session, err := sessions.Create(change)
	if err != nil || len(sessions.List()) != 1 {
		t.Fatalf("after the panic: %+v, %v", session, err)
	}
}

func TestAPanicInARunFreesItsSlot(t *testing.T) {
	p := openPool(t, 1)
	open := p.runs.open
	p.runs.open = func(context.Context, string, cellrunner.Config) (*cellrunner.Sandbox, error) { panic("test") }
	mustPanic(t, func() { _, _ = p.Run(t.Context(), owner, cellrunner.Cell{Code: "1"}) })
	p.runs.open = open
	result, err := p.Run(t.Context(), owner, cellrunner.Cell{Code: "print(42)"})
	if err != nil || result.Stdout != "42\n" {
		t.Fatalf("after the panic: %+v, %v", result, err)
	}
}

func TestAStartingKernelHoldsUpOnlyItsOwnPath(t *testing.T) {
	p := openPool(t, 4)
	other, err := p.Start(owner, "")
	if err != nil {
		t.Fatal(err)
	}
	starting, proceed := make(chan struct{}, 8), make(chan struct{})
	sessions := NewSessions(&hookedPool{p, func() {
		starting <- struct{}{}
		<-proceed
	}}, owner)
	var creators sync.WaitGroup
	created := make([]Session, 8)
	for i := range created {
		creators.Go(func() { created[i], _ = sessions.Create(SessionChange{Path: new("slow")}) })
	}
	<-starting
	if _, err := sessions.Create(SessionChange{Path: new("quick"), KernelID: other.ID}); err != nil {
		t.Error(err)
	}
	close(proceed)
	creators.Wait()
	for _, session := range created {
		if session.Kernel == nil || session != created[0] {
			t.Fatalf("one path has the sessions %+v", created)
		}
	}
	if len(p.List(owner)) != 2 {
		t.Errorf("there are %d kernels; want 2", len(p.List(owner)))
	}
}

func TestASessionThatEndsWhileItChangesKernelLeavesNone(t *testing.T) {
	p := &hookedPool{openPool(t, 2), func() {}}
	sessions := NewSessions(p, owner)
	session, err := sessions.Create(SessionChange{Path: new("a")})
	if err != nil {
		t.Fatal(err)
	}
	p.beforeStart = func() { _ = sessions.Delete(session.ID) }
	_, err = sessions.Change(session.ID, SessionChange{SpecName: "python3"})
	if kindOf(err) != NoSession || len(p.List(owner)) != 0 {
		t.Errorf("got %v, with %d kernels left", err, len(p.List(owner)))
	}
}

func TestRefusalsHaveKinds(t *testing.T) {
	p := openPool(t, 1)
	check := func(want ErrorKind, err error) {
		t.Helper()
		if kindOf(err) != want {
			t.Errorf("got %v; want kind %d", err, want)
		}
	}
	start := func(name string) error {
		_, err := p.Start(owner, name)
		return err
	}
	check(NoSpec, start("ruby"))
	if err := start("python3"); err != nil {
		t.Fatal(err)
	}
	check(TooManyKernels, start(""))
	id := p.List(owner)[0].ID
	p.Close()
	check(ShuttingDown, start(""))
	_, err := p.Find(owner, id)
	check(NoKernel, err)
	_, err = p.Run(t.Context(), owner, cellrunner.Cell{Code: "1"})
	check(ShuttingDown, err)
}
