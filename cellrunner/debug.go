package cellrunner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/directive"
	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/language"
)

// debugSeed is for the hash by which a front end names a cell's file.
const debugSeed = 0xC70F6907

var errNotDebugging = errors.New("the debugger is off; switch it on first")

// debugger is what a kernel keeps for Jupyter's debug protocol. Only the request that holds the kernel
// changes it.
type debugger struct {
	onEvent func(json.RawMessage)

	mu      sync.Mutex
	folder  string        // of the cells' files; empty until it is asked for
	session *debugSession // the latest on this interpreter, which may have ended
}

// current returns the folder for cells' files, and the session if there has been one. A new folder tells
// JupyterLab that it has to send its cells again. joblib and numba look for the "ipykernel_" in it.
func (d *debugger) current() (string, *debugSession) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.folder == "" {
		d.folder = fmt.Sprintf("/tmp/ipykernel_%d/", rand.Uint32())
	}
	return d.folder, d.session
}

func (d *debugger) replace(session *debugSession) (previous *debugSession) {
	d.mu.Lock()
	defer d.mu.Unlock()
	previous, d.session = d.session, session
	return previous
}

func (d *debugger) forgetFolder() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.folder = ""
}

// DebugRequest is the content of a Jupyter debug request.
type DebugRequest struct {
	Seq       int                        `json:"seq"`
	Command   string                     `json:"command"`
	Arguments map[string]json.RawMessage `json:"arguments"`
	// OnSent, if set, is called once no later request can overtake this one, unless Debug returns first.
	OnSent func() `json:"-"`
}

// Debug serves a request of Jupyter's debug protocol, and returns the body of its response. Events go to
// KernelOptions.OnDebug. Only "initialize", which starts debugpy in the box, waits for a running cell.
//
// While the code is stopped, deadlines stand still. Debugging ends with the interpreter, and at a rollback.
func (k *Kernel) Debug(ctx context.Context, r DebugRequest) (json.RawMessage, error) {
	folder, session := k.debugger.current()
	switch r.Command {
	case "debugInfo":
		return session.describe(folder), nil
	case "disconnect", "terminate": // neither ends the kernel
		session.disconnect(ctx)
		return nil, nil
	case "initialize":
		if !session.isOn() {
			var err error
			session, err = k.startDebugging(ctx)
			if err != nil {
				return nil, err
			}
		}
	case "dumpCell":
		var code string
		if json.Unmarshal(r.Arguments["code"], &code) != nil {
			return nil, invalidf(`dumpCell needs a cell's text as "code"`)
		}
		if parsed, err := directive.Parse(code); err == nil {
			code = parsed.Code
		}
		r.Arguments = map[string]json.RawMessage{"code": r.Arguments["code"], "runs": toJSON(code)}
	}
	if !session.isOn() {
		return nil, invalid(errNotDebugging)
	}
	return session.ask(ctx, r)
}

func (k *Kernel) startDebugging(ctx context.Context) (*debugSession, error) {
	switch {
	case !k.language.HasDebugger():
		return nil, invalidf("only Python kernels have a debugger")
	case k.ephemeral:
		return nil, invalidf("the debugger needs a warm kernel; leave out --ephemeral")
	}
	t, err := k.hold(ctx, inOrder)
	if err != nil {
		return nil, err
	}
	defer k.scheduler.release(t)
	folder, session := k.debugger.current()
	if session.isOn() {
		return session, nil
	}
	if _, stopped := k.awaitsRestart(); stopped {
		return nil, invalidf("the kernel has lost its interpreter; run `%%kern restart` first")
	}
	c := k.newCall(t, Cell{})
	defer c.finish()
	warm, err := k.interpreter(ctx, c)
	if err != nil {
		return nil, err
	}
	k.debugger.replace(nil).close() // so that all its events come before those of the next
	const least, most = 1 << 20, 64 << 20
	settings := interp.DebugSettings{
		Folder: folder, Seed: debugSeed, Workspace: k.sb.cfg.Workspace, MaxMessage: int(min(max(k.sb.cfg.MaxOutput, least), most)),
	}
	link, err := warm.Debug(settings, c.abort)
	if err != nil {
		return nil, errors.New(c.screen.text(err.Error()))
	}
	session = newDebugSession(link, k.sb.newScreen(nil), k.publishDebugEvent)
	k.debugger.replace(session)
	return session, nil
}

func (k *Kernel) publishDebugEvent(event json.RawMessage) {
	if tell := k.debugger.onEvent; tell != nil {
		k.out.push(func(e Event) { tell(e.Metadata) }, Event{Metadata: event, frameSize: len(event)})
		k.out.kick()
	}
}

// endDebugging is for when the interpreter is replaced. It tells c, which may be nil, since JupyterLab's
// switch stays on. The caller must hold the kernel.
func (k *Kernel) endDebugging(c *call) {
	session := k.debugger.replace(nil)
	if session.close() && c != nil {
		c.note("debugging has ended. To go on, switch the debugger off and on again.")
	}
}

func (k *Kernel) canDebug() bool {
	return !k.ephemeral && (k.sb.CanDebug(Language(k.language.Name), k.sb.cfg.Setup) || k.language.HasDebugger() && k.lifecycle.lastHello().Debugger)
}

// CanDebug reports whether kernels in a language will find debugpy once a set-up command has run, as far as
// that shows without starting a box. It cannot see into an image.
func (sb *Sandbox) CanDebug(name Language, setup string) bool {
	l := language.Named(name)
	if l == nil || !l.HasDebugger() || sb.cfg.Ephemeral {
		return false
	}
	if strings.Contains(setup, "debugpy") || strings.Contains(setup, "ipykernel") || sb.supply().Describe(l).Debugger {
		return true
	}
	_, err := os.Lstat(filepath.Join(sb.cfg.Workspace, ".deps", "debugpy"))
	return err == nil
}
