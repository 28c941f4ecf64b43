package supply

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/install"
	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/installenv"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// installsPath is where a box sees the folder of the socket that takes its requests to install.
const installsPath = "/.kern-kernel/install"

// installs serves the commands that stand in for pip, uv and npm in the cells' boxes.
type installs struct {
	allowed atomic.Bool
	running chan struct{} // holds a value while a set-up box installs

	mu     sync.Mutex
	server *install.Server // made for the first box
}

// AllowInstall lets cells, also those that run now, install from the user's index through the set-up box.
func (s *Supply) AllowInstall() error {
	if s.opts.Policy.DepsReadOnly {
		return errors.New("--deps-readonly keeps cells from changing " + warmbox.DepsDir + "; leave that out, or install with --setup")
	}
	s.installs.allowed.Store(true)
	return nil
}

// addInstallSocket gives a box the way to ask.
func (s *Supply) addInstallSocket(command *warmbox.Command) error {
	s.installs.mu.Lock()
	defer s.installs.mu.Unlock()
	if s.life.Err() != nil {
		return ErrClosed
	}
	if server := s.installs.server; server != nil {
		if _, err := os.Stat(filepath.Join(server.Dir(), install.SocketName)); err != nil { // a cleaner of old files took it
			s.installs.server = nil
			_ = server.Close() // nothing of it is left to remove
		}
	}
	if s.installs.server == nil {
		server, err := install.Listen(s.answerInstall)
		if err != nil {
			return err
		}
		s.installs.server = server
	}
	command.Mounts = append(command.Mounts, warmbox.Mount{Source: s.installs.server.Dir(), Target: installsPath, ReadOnly: true})
	command.Env = append(command.Env, "_KERN_INSTALL="+installsPath+"/"+install.SocketName)
	return nil
}

// close waits for the installs. The supply's life must have ended.
func (i *installs) close() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	server := i.server
	i.server = nil
	if server == nil {
		return nil
	}
	return server.Close()
}

// answerInstall decides where a cell's install runs: in the set-up box, in the cell's own, or nowhere.
func (s *Supply) answerInstall(ctx context.Context, r *install.Request, send func(install.Answer)) install.Answer {
	plan, objection := r.Check()
	public, isPartial := installenv.ReadPublic(settingsPath, s.writable())
	allowed, readOnly := s.installs.allowed.Load(), s.opts.Policy.DepsReadOnly
	switch {
	case s.hasNetwork():
		// The set-up box is needed only for the credentials, and the cell's own can build from source.
		if isPartial && objection == nil && !readOnly {
			if answer := s.install(ctx, plan, send); answer.Verdict == install.Done && answer.Status == 0 {
				return answer
			}
			send(install.Answer{Stderr: "[kern-kernel: trying again in the cell's own box, which has no index credentials or proxy]\n"})
		}
		return install.Answer{Verdict: install.Online}
	case allowed && objection == nil:
		return s.install(ctx, plan, send)
	case s.opts.Connects(public.IndexHost(r.IsForNpm())), objection != nil && !r.WorksOffline && s.opts.Connects(""):
		unmounted := func(entry string) bool { return strings.Contains(entry, settingsPath) }
		return install.Answer{Verdict: install.Online, Env: slices.DeleteFunc(public.Env, unmounted)}
	case r.WorksOffline:
		return install.Answer{Verdict: install.Offline}
	case readOnly:
		return refusef("the sandbox has no network, and --deps-readonly keeps cells from adding packages. Install them with --setup.")
	case objection != nil:
		return refusef("the sandbox has no network, and a cell can be allowed to install only by name from your own index: %v. "+
			"Install it outside the sandbox, or with --setup.", objection)
	}
	return refusef("the sandbox has no network, and may not install packages. %s", s.opts.RefuseInstall())
}

func refusef(format string, args ...any) install.Answer {
	return install.Answer{Verdict: install.Refused, Message: fmt.Sprintf(format, args...)}
}

// install runs a plan in the set-up box, after any that is running.
func (s *Supply) install(ctx context.Context, plan install.Plan, send func(install.Answer)) install.Answer {
	select {
	case s.installs.running <- struct{}{}:
		defer func() { <-s.installs.running }()
	case <-ctx.Done():
		return refusef("it was interrupted.")
	}
	writable := s.writable()
	settings, err := installenv.Read(settingsPath, writable)
	if err == nil {
		err = settings.CheckFiles(writable, s.writableInBox())
	}
	if err != nil {
		return refusef("%v.", err)
	}
	argv := append([]string{"sh", "-c", `cd "$TMPDIR" && export _KERN_WHEELS_ONLY=1 && exec "$@"`, "install"}, plan.Argv...)
	output := &relay{send: send, tokens: settings.Tokens}
	end, err := s.runInSetupBox(ctx, argv, plan.Files, settings, output)
	output.finish()
	switch {
	case err != nil:
		return refusef("the set-up box did not start: %v", err)
	case !end.ByItself():
		return refusef("the install was stopped. %s", setupCause(end))
	case end.ExitCode != 0 && output.foundNoWheel.Load():
		send(install.Answer{Stderr: "[kern-kernel: a cell can install only wheels. A package that has none needs --setup.]\n"})
	}
	return install.Answer{Verdict: install.Done, Status: end.ExitCode}
}

// relay is the Sink that sends a set-up box's output to the process that asked, up to maxSetupLog.
type relay struct {
	send         func(install.Answer)
	tokens       []string // to keep from that process
	foundNoWheel atomic.Bool

	mu      sync.Mutex
	pending []install.Answer
	size    int
	// The unfinished last lines are held back, since a token may arrive in two pieces.
	stdout, stderr string
}

func (r *relay) Put(output interp.Output) {
	if strings.Contains(output.Text, "No matching distribution") || strings.Contains(output.Text, "no usable wheels") ||
		strings.Contains(output.Text, "would build a package") {
		r.foundNoWheel.Store(true)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.size += len(output.Text)
	switch {
	case r.size > maxSetupLog:
	case output.Kind == interp.Stderr:
		r.add(install.Answer{Stderr: wholeLines(&r.stderr, output.Text)})
	default:
		r.add(install.Answer{Stdout: wholeLines(&r.stdout, output.Text)})
	}
}

// wholeLines adds text to held, and takes out the lines that are complete.
func wholeLines(held *string, text string) string {
	end := strings.LastIndexAny(text, "\r\n") + 1
	if end == 0 {
		*held += text
		return ""
	}
	lines := *held + text[:end]
	*held = text[end:]
	return lines
}

// add queues output of one stream. The caller holds mu.
func (r *relay) add(output install.Answer) {
	if output.Stdout != "" || output.Stderr != "" {
		r.pending = append(r.pending, install.Answer{
			Stdout: installenv.Redact(output.Stdout, r.tokens), Stderr: installenv.Redact(output.Stderr, r.tokens),
		})
	}
}

// finish delivers all that is left, once the box has gone.
func (r *relay) finish() {
	r.mu.Lock()
	r.add(install.Answer{Stdout: r.stdout})
	r.add(install.Answer{Stderr: r.stderr})
	r.mu.Unlock()
	r.Deliver()
}

func (r *relay) Deliver() {
	r.mu.Lock()
	pending := r.pending
	r.pending = nil
	r.mu.Unlock()
	for _, answer := range pending {
		r.send(answer)
	}
}
