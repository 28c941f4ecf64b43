package cellrunner

import (
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// session is the life of one interpreter or command in a box. It routes what the box says to the calls
// that it belongs to. A rollback ends one session and begins another in the same box.
type session struct {
	cfg      *Config
	box      *warmbox.Box
	process  *warmbox.Process
	control  int
	link     *shimlink.Link
	language Language
	hello    hello  // set before the session is handed out
	script   string // the last Cell.File that the interpreter was told

	stopping chan struct{}
	ended    chan struct{} // closed once the processes are gone and their output has been read
	ending   ending        // valid after ended
	// boxHeld says that the session has ended and left the box, with only its checkpoints in it.
	// Whoever clears it must resume one of them or release the box.
	boxHeld atomic.Bool

	mu          sync.Mutex
	reason      ending
	keepBox     bool // a checkpoint may take over, so the end of the session must leave the box
	lastID      uint32
	open        []*request
	recent      []*request
	owner       *call // of text
	latest      *call // the last cell, which takes output whose request is forgotten
	diagnostics []byte
	refused     int     // prompts that nobody could answer, since the last request
	out         *outbox // has undelivered events
}

type hello struct {
	Version      string `json:"version"`
	Shell        Shell  `json:"shell"`
	ShellVersion string `json:"shell_version"`
}

// ending says why a session ended.
type ending struct {
	why     endReason
	detail  string        // for endedByProtocol
	timeout time.Duration // for endedByDeadline and endedBySilence
	exit    warmbox.Exit
}

type endReason int

const (
	endedByItself endReason = iota
	endedByHost             // closed, restarted or rolled back
	endedByDeadline
	endedBySilence // the deadline of a request that is no cell or comm, which no flag sets
	endedByCancel
	endedByProtocol
)

// request is one frame that waits for its done.
type request struct {
	id      uint32
	kind    shimlink.Type
	call    *call
	done    chan struct{}
	reply   shimlink.Frame // valid after done
	prompts chan Prompt
}

func newRequest(kind shimlink.Type, c *call) *request {
	r := &request{kind: kind, call: c, done: make(chan struct{})}
	if c.cell.Input != nil {
		r.prompts = make(chan Prompt, 1)
	}
	return r
}

// startSession reads from a box's process, and owns the box and the control socket from here on.
// owner takes the text of a command that has no shim; it is otherwise nil.
func (sb *Sandbox) startSession(box *warmbox.Box, control int, language Language, owner *call) (*session, error) {
	s := &session{
		cfg: &sb.cfg, box: box, process: box.Main(), control: control, language: language, owner: owner,
		stopping: make(chan struct{}), ended: make(chan struct{}),
	}
	const fieldsRoom = 64 << 10
	var err error
	if s.link, err = shimlink.Open(control, box.Stdout, box.Stderr, int(sb.cfg.MaxOutput+fieldsRoom), (*receiver)(s)); err != nil {
		closeDescriptors(control)
		releaseBox(box)
		return nil, err
	}
	sb.work.Go(func() { s.watch(sb) })
	return s, nil
}

// watch waits for the end of the session, and sees that nothing of it is left.
func (s *session) watch(sb *Sandbox) {
	select {
	case <-s.process.Done():
	case <-s.stopping:
	case <-sb.ctx.Done():
		s.stop(endedByHost, "")
	}
	s.mu.Lock()
	end := s.reason
	keep := s.keepBox && end.why != endedByProtocol
	s.mu.Unlock()

	if keep = keep && sweep(sb.ctx, s.box); !keep {
		_ = s.box.Close() // the exit below says all that a caller can use
	}
	<-s.process.Done()
	s.link.Finish()
	closeDescriptors(s.control)
	if !keep {
		releaseBox(s.box)
	}
	s.boxHeld.Store(keep)
	end.exit = s.process.Exit()
	s.ending = end
	close(s.ended)
}

func releaseBox(box *warmbox.Box) {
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

// stop ends the session without waiting. The first reason stands.
func (s *session) stop(why endReason, detail string) { s.stopFor(ending{why: why, detail: detail}) }

func (s *session) stopFor(reason ending) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !isClosed(s.stopping) && !isClosed(s.process.Done()) {
		s.reason = reason
		close(s.stopping)
	}
}

// abandon ends the session without waiting, and tells no call of what it still says.
func (s *session) abandon() {
	s.stop(endedByHost, "")
	s.box.Kill()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owner, s.latest, s.recent = nil, nil, nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// over reports whether the session has ended or is about to.
func (s *session) over() bool { return isClosed(s.stopping) || isClosed(s.process.Done()) }

// send opens a request. fd, unless it is -1, goes with it. A failure shows as the session's end.
func (s *session) send(r *request, fd int, parts ...[]byte) {
	s.mu.Lock()
	err := s.sendLocked(r, fd, parts)
	s.mu.Unlock()
	s.checkSent(err)
}

// sendBeside opens a request only if a cell is running, and reports whether it did.
func (s *session) sendBeside(r *request, parts ...[]byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.executingLocked() || s.over() {
		return false
	}
	_ = s.sendLocked(r, -1, parts) // the cell's deadline covers a deaf shim
	return true
}

func (s *session) sendLocked(r *request, fd int, parts [][]byte) error {
	s.lastID, s.refused = s.lastID+1, 0
	r.id = s.lastID
	s.open = append(s.open, r)
	if r.kind == shimlink.Execute {
		s.owner, s.latest = r.call, r.call
	}
	frame := shimlink.Frame{Type: r.kind, ID: r.id, Parts: parts}.Encode()
	if fd >= 0 {
		return s.link.SendWith(frame, fd)
	}
	return s.link.Send(frame)
}

// tell sends a frame that gets no done.
func (s *session) tell(kind shimlink.Type, id uint32, fields []byte) {
	_ = s.link.Send(shimlink.Frame{Type: kind, ID: id, Parts: [][]byte{fields}}.Encode()) // the deadline covers a deaf shim
}

// runningCell returns a channel that is closed when the running cell is done, or nil if there is none.
func (s *session) runningCell() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.executingLocked() {
		return nil
	}
	return s.open[0].done
}

func (s *session) executingLocked() bool {
	return len(s.open) > 0 && s.open[0].kind == shimlink.Execute
}
