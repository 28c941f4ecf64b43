package cellrunner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/directive"
	"github.com/kern-kernel/kern-kernel/internal/language"
)

// debugSeed is for the hash by which a front end names a cell's file.
const debugSeed = 0xC70F6907

var errNotDebugging = errors.New("the debugger is off; switch it on first")

var (
	// carryingOn are the requests of a front end whose debugger is on, and whose code is not stopped.
	carryingOn     = []string{"inspectVariables", "dumpCell", "setBreakpoints", "setExceptionBreakpoints"}
	servedWhileOff = []string{"inspectVariables", "richInspectVariables", "modules"}
)

// debugger is what a kernel keeps for Jupyter's debug protocol. Only the request that holds the kernel
// changes it.
type debugger struct {
	onEvent func(json.RawMessage)

	mu      sync.Mutex
	folder  string        // of the cells' files; empty until it is asked for
	session *debugSession // the latest, which may have ended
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

func (d *debugger) replace(session *debugSession) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.session = session
}

// forget is for a session that has ended.
func (d *debugger) forget() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.folder, d.session = "", nil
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
// KernelOptions.OnDebug. Only a request that has to start debugpy in the box waits for a running cell.
//
// While the code is stopped, deadlines stand still. Debugging ends with the interpreter, and at a rollback.
// JupyterLab takes no notice of that, so a front end that just carries on gets its breakpoints back.
func (k *Kernel) Debug(ctx context.Context, r DebugRequest) (json.RawMessage, error) {
	folder, session := k.debugger.current()
	switch r.Command {
	case "debugInfo":
		return session.describe(folder), nil
	case "disconnect", "terminate": // neither ends the kernel
		session.disconnect(ctx)
		return nil, nil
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
	var err error
	switch {
	case session.isOn():
	case r.Command == "initialize":
		session, err = k.startDebugging(ctx, nil)
	case slices.Contains(carryingOn, r.Command) && session.isMissed():
		session, err = k.startDebugging(ctx, session.setupRequests())
	case slices.Contains(servedWhileOff, r.Command):
		return k.askOnce(ctx, r)
	default:
		err = invalid(errNotDebugging)
	}
	if err != nil {
		return nil, err
	}
	return session.ask(ctx, r)
}

// endDebugging is for when the interpreter is replaced. The caller must hold the kernel.
func (k *Kernel) endDebugging() {
	_, session := k.debugger.current()
	session.close()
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
