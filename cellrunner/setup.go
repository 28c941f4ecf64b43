package cellrunner

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/internal/installenv"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

const (
	setupTimeout = 30 * time.Minute
	// setupMemory is the least that the set-up gets: an installer needs more than the code it serves.
	setupMemory = 2 << 30
	maxSetupLog = 4 << 20

	// stampFile records the set-up that filled .deps. It travels with the folder, so deleting .deps
	// runs the set-up again, and a snapshot does not.
	stampFile = warmbox.DepsDir + "/.kern-kernel-setup"
)

// setupScript wraps the user's command, which is its first argument.
//
//go:embed setup.sh
var setupScript string

// setup is the one run of Config.Setup.
type setup struct {
	done chan struct{}
	err  error // valid after done

	mu   sync.Mutex
	log  strings.Builder
	grew chan struct{} // closed and replaced at each change
}

func (sb *Sandbox) startSetup() *setup {
	s := &setup{done: make(chan struct{}), grew: make(chan struct{})}
	sb.work.Go(func() {
		if err := sb.runSetup(s); sb.ctx.Err() != nil {
			s.err = ErrClosed
		} else if err != nil {
			s.err = startupError(err)
		}
		close(s.done)
		s.write("")
	})
	return s
}

func (s *setup) write(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log.WriteString(text)
	close(s.grew)
	s.grew = make(chan struct{})
}

// follow waits for the set-up, if there is one, and shows c its output from the start.
func (s *setup) follow(ctx context.Context, c *call) error {
	if s == nil {
		return nil
	} else if isClosed(s.done) {
		return s.err
	}
	for shown := 0; ; {
		s.mu.Lock()
		log, grew, done := s.log.String(), s.grew, isClosed(s.done)
		s.mu.Unlock()
		if shown < len(log) {
			c.announce(Event{Kind: EventProgress, Text: log[shown:]})
			c.out.kick()
			shown = len(log)
		}
		if done {
			return s.err
		}
		if err := c.waitFor(ctx, grew); err != nil {
			return err
		}
	}
}

func (sb *Sandbox) runSetup(s *setup) error {
	if sb.scratch == nil { // a temporary workspace has no other user
		unlock, err := lockSetup(sb.ctx, sb.cfg.Workspace, sync.OnceFunc(func() {
			s.write("[kern-kernel: waiting for another set-up to finish]\n")
		}))
		if err != nil {
			return err
		}
		defer unlock()
	}
	if stamp, err := sb.workspace.ReadFile(stampFile); err == nil && string(stamp) == sb.setupStamp() {
		return nil
	}
	if err := sb.prepareDeps(); err != nil {
		return fmt.Errorf("the --setup command cannot install into the workspace (%w); delete its %s folder", err, warmbox.DepsDir)
	}

	policy := sb.cfg.policy()
	policy.Memory = max(sb.launcher.Memory(), setupMemory)
	policy.Pids = max(policy.Pids, 512)
	launcher, err := sb.newLauncher(policy)
	if err != nil {
		return err
	}
	defer launcher.Close()

	// The box has the network, so nothing that a cell left in the workspace or .deps may be run or imported.
	command := sb.programCommand("sh", "-c", setupScript, "setup", sb.cfg.Setup)
	settings := installenv.Read(path.Join(shimPath, "setup"))
	command.Setup, command.Path = true, nil
	command.Env = append(append(pipEnv(), "PIP_UPGRADE=1", "PYTHONSAFEPATH=1", "PYTHONUNBUFFERED=1",
		"NPM_CONFIG_UPDATE_NOTIFIER=false", "NPM_CONFIG_FUND=false"), settings.Env...)
	for target, source := range settings.Files {
		command.Mounts = append(command.Mounts, warmbox.Mount{Source: source, Target: target, ReadOnly: true})
	}

	s.write("[kern-kernel: running the set-up, with the network on]\n")
	start := s.log.Len() // only this goroutine and c write it
	c := newCall(Cell{Timeout: setupTimeout, StreamOnly: true, OnEvent: func(e Event) { s.write(e.Text) }}, newOutbox(maxSetupLog), maxSetupLog)
	session, err := sb.startProgram(sb.ctx, launcher, command, c)
	if err != nil {
		return err
	}
	session.runProgram(context.Background(), c)
	c.finish(nil)
	if l := session.explain(); l.fault != "" || l.exitCode != 0 {
		return setupFailure(l, s.log.String()[start:])
	}
	return sb.workspace.WriteFile(stampFile, []byte(sb.setupStamp()))
}

// prepareDeps makes .deps from outside the box, since an image may have no tools for that.
func (sb *Sandbox) prepareDeps() error {
	// npm would take a registry, and programs to run, from an .npmrc that a cell left there.
	for _, name := range []string{warmbox.DepsDir + "/.npmrc", stampFile} {
		if err := sb.workspace.Remove(name); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return sb.workspace.WriteFile(stampFile, nil) // a set-up that fails half-way must not pass for the earlier one
}

func setupFailure(l loss, log string) error {
	cause := fmt.Sprintf("It exited with code %d.", l.exitCode)
	if l.fault == FaultTimeout {
		cause = fmt.Sprintf("It took more than %s.", units.FormatDuration(setupTimeout))
	} else if l.fault != "" {
		cause = strings.TrimSpace(l.what + " " + l.advice)
	}
	lines := strings.Split(strings.TrimSpace(log[max(0, len(log)-maxDiagnostics):]), "\n")
	tail := strings.ToValidUTF8(strings.Join(lines[max(0, len(lines)-15):], "\n"), "")
	if tail != "" {
		tail = " Its last output:\n" + tail
	}
	return fmt.Errorf("the --setup command failed, so no cell can run until it is fixed. %s%s", cause, tail)
}

// setupStamp sums all that the set-up's outcome depends on here: the command, the interpreters, and
// the workspace files that the command names or that npm reads unasked.
func (sb *Sandbox) setupStamp() string {
	sum := sha256.New()
	_, python := sb.describe(Python)
	_, node := sb.describe(Node)
	fmt.Fprintf(sum, "%q %q %q %q\n", sb.cfg.Setup, sb.cfg.Image, python, node)
	names := strings.FieldsFunc(sb.cfg.Setup, func(r rune) bool { return strings.ContainsRune(" \t\n;&|()<>='\"[", r) })
	if strings.Contains(sb.cfg.Setup, "npm") {
		names = append(names, "package.json", "package-lock.json")
	}
	for _, name := range names {
		for _, file := range []string{name, name + "/pyproject.toml", name + "/setup.py"} {
			if f, err := sb.workspace.Open(file); err == nil {
				n, _ := io.Copy(sum, io.LimitReader(f, 1<<30)) // a file cut short only makes the stamp differ
				f.Close()
				fmt.Fprintf(sum, "%q %d\n", file, n)
			}
		}
	}
	return fmt.Sprintf("%x\n", sum.Sum(nil))
}

// lockSetup keeps two sandboxes from installing into one workspace at once. The lock is outside the
// workspace, where no box can hold it.
func lockSetup(ctx context.Context, workspace string, onWait func()) (unlock func(), err error) {
	dir, err := hostdirs.Temp()
	if err != nil {
		return nil, err
	}
	if resolved, err := filepath.EvalSymlinks(workspace); err == nil {
		workspace = resolved
	}
	// A fixed set of lock files stays small however many workspaces come and go.
	name := fmt.Sprintf("setup-%02x.lock", sha256.Sum256([]byte(workspace))[0])
	f, err := os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return func() { f.Close() }, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			onWait()
			select { // a blocking flock could not be cancelled
			case <-time.After(50 * time.Millisecond):
				continue
			case <-ctx.Done():
			}
		}
		f.Close()
		return nil, fmt.Errorf("waiting for another set-up of this workspace: %w", err)
	}
}
