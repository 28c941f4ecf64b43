package pool

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/channels"
	"github.com/kern-kernel/kern-kernel/internal/jupyter"
	"github.com/kern-kernel/kern-kernel/kernelproto"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// Kernel is a hosted kernel, with the sandbox that it alone uses and the hub of its clients.
type Kernel struct {
	ID   string
	Spec Spec

	pool    *local
	place   place    // set when it is handed out
	home    *Sandbox // nil unless it is a sandbox's
	sandbox *cellrunner.Sandbox
	jupyter *jupyter.Kernel
	hub     *channels.Hub
	started time.Time    // when it was handed out
	touched atomic.Int64 // see Touch, in Unix nanoseconds
}

// Owner returns the name of the user whose kernel it is.
func (k *Kernel) Owner() string { return k.place.owner }

// AuditWrites records what the caller has done to files of the kernel's workspace.
func (k *Kernel) AuditWrites(action string, paths ...string) {
	k.pool.auditWrites(k.place, action, paths)
}

// Touch records a use that the kernel does not see, such as an upload, so that it is not culled.
func (k *Kernel) Touch() { k.touched.Store(time.Now().UnixNano()) }

// LastActivity returns the time of the last message or Touch.
func (k *Kernel) LastActivity() time.Time {
	return time.Unix(0, max(k.touched.Load(), k.jupyter.LastActivity().UnixNano()))
}

// State returns the execution state, as Jupyter's kernel model gives it.
func (k *Kernel) State() string { return k.jupyter.State() }

// Status describes the sandbox. It samples the box's processes.
func (k *Kernel) Status() cellrunner.Status { return k.jupyter.Status() }

// Workspace returns the kernel's files.
func (k *Kernel) Workspace() *warmbox.Workspace { return k.sandbox.Workspace() }

// Runner returns the kernel below the queue, for what is no cell.
func (k *Kernel) Runner() *cellrunner.Kernel { return k.jupyter.Runner() }

// Hub returns where clients join to get the kernel's messages.
func (k *Kernel) Hub() *channels.Hub { return k.hub }

// Handle takes a Jupyter message from a client.
func (k *Kernel) Handle(channel kernelproto.Channel, m *kernelproto.Message, from jupyter.Client) {
	k.jupyter.Handle(channel, m, from)
}

// Execute runs a cell for a caller that does not speak Jupyter; see [jupyter.Kernel.Execute].
func (k *Kernel) Execute(ctx context.Context, cell cellrunner.Cell) (*cellrunner.Result, error) {
	result, err := k.jupyter.Execute(ctx, cell)
	if errors.Is(err, cellrunner.ErrClosed) {
		err = cmp.Or(k.pool.whyEnded(k.place), err)
	}
	return result, err
}

// Interrupt interrupts the running cell.
func (k *Kernel) Interrupt() { k.jupyter.Interrupt() }

// Restart replaces the interpreter, and returns when that is done or the kernel is stopped.
func (k *Kernel) Restart() error {
	k.Touch()
	return k.jupyter.Restart(context.Background())
}

// close ends the kernel, tells its clients, and removes a temporary workspace.
func (k *Kernel) close() error {
	err := k.jupyter.Close()
	k.hub.Close()
	return errors.Join(err, k.sandbox.Close())
}

// spareKernel is a kernel that has not been handed out.
type spareKernel struct{ *Kernel }

func (k spareKernel) Alive() bool {
	return k.Status().State != cellrunner.StateStopped && !k.sandbox.HasOldModules()
}

func (k spareKernel) isReady() bool { return k.State() == jupyter.StateIdle }
func (k spareKernel) Close() error  { return k.close() }
