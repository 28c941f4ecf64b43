package jupyter

import (
	"bytes"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/kern-kernel/kern-kernel/internal/jsonio"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

const (
	// holdTime is the longest that a cell's busy, its text, its result or its error waits to be published with more.
	holdTime = 20 * time.Millisecond
	// maxHeld is room for a small cell: its busy, input, text and result.
	maxHeld = 4
	// maxTextBytes keeps a stream message, even with every byte escaped, far below the 10 MiB at which
	// Jupyter Server's gateway client hangs up.
	maxTextBytes = 256 << 10

	// Jupyter Server drops output past 3,000 messages in 3 seconds, and each switch between stdout and stderr
	// costs a message. A cell gets switchBurst switches, and switchesPerSecond more; past that, the text of one
	// holdTime is grouped by stream.
	switchBurst       = 1500
	switchesPerSecond = 300
)

// output is the kernel's side of iopub. It merges text, and publishes all in the order that it was given.
type output struct {
	session *kernelproto.Session
	publish func([]*kernelproto.Message)

	mu    sync.Mutex
	held  []*kernelproto.Message
	runs  []textRun // text that follows held
	bytes int       // in runs
	armed bool      // the timer is left to run out, as setting one for each cell would wake a thread each time

	switches   float64 // left to spend
	switchesAt time.Time
	cellRuns   atomic.Bool // written under mu
}

// textRun is text of one stream and one request.
type textRun struct {
	stream string
	parent []byte
	text   []byte
}

func newOutput(session *kernelproto.Session, publish func([]*kernelproto.Message)) *output {
	return &output{session: session, publish: publish}
}

func (o *output) status(parent []byte, state string) *kernelproto.Message {
	return o.session.New(kernelproto.Status, parent, []byte(`{"execution_state":"`+state+`"}`))
}

// begin publishes r's busy, followed by more. A cell's are held, so that a quick one costs its
// clients one wake-up and the box does not wait for the write.
func (o *output) begin(r *request, more []*kernelproto.Message) {
	busy := o.status(r.msg.Header, StateBusy)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sealText()
	o.held = append(append(o.held, busy), more...)
	if !r.isRunningCell() {
		o.flushLocked()
		return
	}
	o.cellRuns.Store(true)
	o.switches = switchBurst
	o.arm()
}

// end publishes what is held, calls reply if it is not nil, and publishes r's idle. If idleMayLead, and
// something is held, the idle leaves with that instead.
func (o *output) end(r *request, reply func(), idleMayLead bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sealText()
	if reply != nil && (!idleMayLead || len(o.held) == 0) {
		o.flushLocked()
		reply()
		reply = nil
	}
	o.held = append(o.held, o.status(r.msg.Header, StateIdle))
	if r.isRunningCell() {
		o.cellRuns.Store(false)
	} else if o.cellRuns.Load() {
		// JupyterLab shows the latest status, whichever request it belongs to.
		o.held = append(o.held, o.status(nil, StateBusy))
	}
	o.flushLocked()
	if reply != nil {
		reply()
	}
}

// isBusy reports whether a cell is between its busy and its idle.
func (o *output) isBusy() bool { return o.cellRuns.Load() }

// send publishes messages now, after all that is held.
func (o *output) send(messages ...*kernelproto.Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sealText()
	o.held = append(o.held, messages...)
	o.flushLocked()
}

func (o *output) flush() { o.send() }

// hold publishes m soon. It is for a message that an idle usually follows.
func (o *output) hold(m *kernelproto.Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sealText()
	o.held = append(o.held, m)
	if len(o.held) > maxHeld || m.Size() > maxTextBytes {
		o.flushLocked()
		return
	}
	o.arm()
}

// write publishes text soon, merged with the text around it.
func (o *output) write(stream string, parent []byte, text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for text != "" {
		n := min(len(text), maxTextBytes-o.bytes)
		for back := 1; n < len(text) && n > 0 && back < utf8.UTFMax && !utf8.RuneStart(text[n]); back++ {
			n--
		}
		if n > 0 {
			run := o.runFor(stream, parent)
			run.text = append(run.text, text[:n]...)
			o.bytes += n
		}
		text = text[n:]
		if text != "" {
			o.sealText()
			o.flushLocked()
		}
	}
	o.arm()
}

func (o *output) runFor(stream string, parent []byte) *textRun {
	matches := func(i int) bool { return o.runs[i].stream == stream && bytes.Equal(o.runs[i].parent, parent) }
	last := len(o.runs) - 1
	if last >= 0 && matches(last) {
		return &o.runs[last]
	}
	if last >= 0 && !o.spendSwitch() {
		for i := last - 1; i >= 0; i-- {
			if matches(i) {
				return &o.runs[i]
			}
		}
	}
	o.runs = append(o.runs, textRun{stream: stream, parent: parent})
	return &o.runs[last+1]
}

func (o *output) spendSwitch() bool {
	now := time.Now()
	o.switches = min(switchBurst, o.switches+now.Sub(o.switchesAt).Seconds()*switchesPerSecond)
	o.switchesAt = now
	if o.switches < 1 {
		return false
	}
	o.switches--
	return true
}

// sealText turns the runs into held messages.
func (o *output) sealText() {
	for _, run := range o.runs {
		content := object(jsonio.AppendString(newObject(len(run.text)+len(run.text)/4).text("name", run.stream).key("text"), run.text))
		o.held = append(o.held, o.session.New(kernelproto.Stream, run.parent, []byte(content.end())))
	}
	o.runs, o.bytes = nil, 0
}

func (o *output) flushLocked() {
	if len(o.held) > 0 {
		o.publish(o.held)
		clear(o.held)
		o.held = o.held[:0]
	}
}

func (o *output) arm() {
	if o.armed {
		return
	}
	o.armed = true
	time.AfterFunc(holdTime, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.armed = false
		o.sealText()
		o.flushLocked()
	})
}
