package interp

import (
	"context"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// process is an Interpreter in a real box.
type process struct {
	opts    Options
	box     *warmbox.Box
	main    *warmbox.Process
	control int // -1 for a program
	link    *shimlink.Link
	hello   Hello // set before the process is handed out

	stopping chan struct{}
	ended    chan struct{}
	ending   Ending // valid after ended
	// boxLeft says that the process has ended and left the box, with only its copies in it.
	// Whoever clears it owns the box.
	boxLeft atomic.Bool
	// checkDisk is that of the last cell, or of the program.
	checkDisk atomic.Pointer[warmbox.DiskCheck]
	// dismissed says that the process was asked to exit.
	dismissed atomic.Bool
	hold      hold
	forking   sync.Mutex // held while one request to fork is open

	mu          sync.Mutex
	order       stopOrder // why stopping was closed
	keepCopies  bool      // the end of the process leaves the box
	lastID      uint32
	open        []*exchange         // oldest first
	recent      []route             // finished requests that can still own late output
	comms       map[string]struct{} // the ids of those that are open
	textSink    Sink
	lastCell    Sink   // takes output whose request is forgotten
	undelivered Sink   // has had Put since its last Deliver
	diagnostics []byte // text that no request owns
	refused     int    // prompts that nobody could answer, since the last request
	toolCalls   int    // those that are open
	toolBytes   int    // of their arguments
}

func newProcess(box *warmbox.Box, control int, opts Options) *process {
	return &process{
		opts: opts, box: box, main: box.Main(), control: control, comms: map[string]struct{}{},
		stopping: make(chan struct{}), ended: make(chan struct{}),
	}
}

// listen starts the process's goroutines. If it fails, it closes the box.
func (p *process) listen() error {
	const roomForFields = 64 << 10
	link, err := shimlink.Open(p.control, p.box.Stdout, p.box.Stderr, int(p.opts.MaxOutput+roomForFields), receiver{p})
	if err != nil {
		closeDescriptors(p.control)
		closeBox(p.box)
		return err
	}
	p.mu.Lock() // the link's reader may already be answering a prompt
	p.link = link
	p.mu.Unlock()
	p.opts.Work.Go(p.awaitEnd)
	return nil
}

// awaitEnd waits for the end of the process, and sees that nothing of it is left.
func (p *process) awaitEnd() {
	select {
	case <-p.main.Done():
	case <-p.stopping:
	case <-p.opts.Life.Done():
		p.stop(stopOrder{cause: Closed})
	}
	p.mu.Lock()
	order := p.order
	keepBox := p.keepCopies && order.cause != Protocol
	p.mu.Unlock()

	keepBox = keepBox && p.sweep() == nil
	if !keepBox {
		_ = p.box.Close() // the exit below says all that a caller can use
	}
	<-p.main.Done()
	p.link.Finish()
	closeDescriptors(p.control)
	if !keepBox {
		closeBox(p.box)
	}
	p.boxLeft.Store(keepBox)
	p.ending = explain(order, p.main.Exit(), p.box.Limits())
	if check := p.checkDisk.Load(); check != nil {
		p.ending = p.ending.orDisk(*check)
	}
	close(p.ended)
}

// beginDiskCheck is called before a cell. A program's check began with its box.
func (p *process) beginDiskCheck() warmbox.DiskCheck {
	if earlier := p.checkDisk.Load(); earlier != nil && p.control < 0 {
		return *earlier
	}
	check := p.box.CheckDisk()
	p.checkDisk.Store(&check)
	return check
}

// sweep clears the box of all but its frozen copies.
func (p *process) sweep() error {
	ctx, cancel := context.WithTimeout(p.opts.Life, forkTimeout)
	defer cancel()
	return p.box.Sweep(ctx)
}

// stop ends the process without waiting. The first order stands.
func (p *process) stop(order stopOrder) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Alive() {
		p.order = order
		close(p.stopping)
	}
}

// abandon ends the process without waiting, and drops whatever it still says.
func (p *process) abandon() {
	p.stop(stopOrder{cause: Stopped})
	p.box.Kill()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.textSink, p.lastCell, p.recent = nil, nil, nil
}

func (p *process) Hello() Hello { return p.hello }

func (p *process) Usage() warmbox.Usage { return p.box.Usage() }

func (p *process) Alive() bool { return !isClosed(p.stopping) && !isClosed(p.main.Done()) }

func (p *process) Wait() Ending {
	<-p.ended
	return p.ending
}

func (p *process) Close(grace time.Duration) {
	if grace > 0 && p.opts.Shim != nil && p.Alive() {
		p.dismissed.Store(true)
		p.tell(shimlink.Shutdown, 0, []byte(emptyObject))
		select {
		case <-p.ended:
		case <-time.After(grace):
		}
	}
	p.stop(stopOrder{cause: Stopped})
	<-p.ended
	if p.boxLeft.Swap(false) {
		closeBox(p.box)
	}
}

func closeBox(box *warmbox.Box) {
	_ = box.Close()
	closeDescriptors(box.Stdout, box.Stderr)
}

func closeDescriptors(fds ...int) {
	for _, fd := range fds {
		if fd >= 0 {
			syscall.Close(fd)
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
