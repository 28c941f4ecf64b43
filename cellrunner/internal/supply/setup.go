package supply

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/installenv"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

const (
	maxSetupLog = 4 << 20

	// stampFile records the set-up that filled .deps. It travels with the folder, so deleting .deps
	// runs the set-up again, and a snapshot does not.
	stampFile = warmbox.DepsDir + "/.kern-kernel-setup"
)

// setupScript wraps the user's command, which is its first argument.
//
//go:embed setup.sh
var setupScript string

// isolatePython adds -I wherever a command starts Python with -E or -S, which would let it import from
// the workspace. setupScript cannot see a Python that is started by its path, or by another program.
func isolatePython(command string) string {
	const plain = `[ \t]+-[bBdiOqsuvx]`
	starts := regexp.MustCompile(`(\bpython[0-9.]*["']?)((?:` + plain + `+|[ \t]+-[WX][ \t]*\S+)*` + plain + `*[ES])`)
	return starts.ReplaceAllString(command, "$1 -I$2")
}

// setup is the one run of Options.Setup. It is the Sink of its box.
type setup struct {
	done chan struct{}
	err  error // valid after done

	mu   sync.Mutex
	log  strings.Builder
	grew chan struct{} // closed and replaced at each change
}

func newSetup() *setup { return &setup{done: make(chan struct{}), grew: make(chan struct{})} }

func (s *Supply) startSetup() {
	run := s.setup
	s.work.Go(func() {
		defer close(run.done)
		run.err = s.runSetup(run)
		if s.life.Err() != nil {
			run.err = ErrClosed
		}
	})
}

func (s *setup) Put(output interp.Output) { s.write(output.Text) }

func (s *setup) Deliver() {}

func (s *setup) write(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.log.Len() >= maxSetupLog {
		return
	}
	s.log.WriteString(text)
	if s.log.Len() >= maxSetupLog {
		fmt.Fprintf(&s.log, "\n[kern-kernel: the set-up's output passed %s, so the rest is dropped.]\n", units.FormatSize(maxSetupLog))
	}
	close(s.grew)
	s.grew = make(chan struct{})
}

// read returns the log so far, and a channel that is closed when there is more.
func (s *setup) read() (string, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.String(), s.grew
}

// AwaitSetup waits for the set-up, if there is one. If that is still running, progress is given its
// output from the start. progress may be nil.
func (s *Supply) AwaitSetup(ctx context.Context, progress func(string)) error {
	if s.setup == nil {
		return nil
	}
	select {
	case <-s.setup.done:
		return s.setup.err
	default:
	}
	shown := 0
	show := func() (more <-chan struct{}) {
		log, grew := s.setup.read()
		if progress != nil && shown < len(log) {
			progress(log[shown:])
		}
		shown = len(log)
		return grew
	}
	for {
		select {
		case <-show():
		case <-s.setup.done:
			show()
			return s.setup.err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Supply) runSetup(run *setup) error {
	workspace := s.opts.Workspace
	if s.opts.Shared {
		unlock, err := lockSetup(s.life, s.opts.Policy.Workspace, sync.OnceFunc(func() {
			run.write("[kern-kernel: waiting for another set-up to finish]\n")
		}))
		if err != nil {
			return err
		}
		defer unlock()
	}
	if stamp, err := workspace.ReadFile(stampFile); err == nil && s.isCurrent(string(stamp)) {
		return nil
	}
	settings, err := installenv.Read(settingsPath, s.writable())
	if err != nil {
		return fmt.Errorf("the --setup command cannot run: %w", err)
	}
	if err := s.prepareDeps(); err != nil {
		return fmt.Errorf("the --setup command cannot install into the workspace (%w); delete its %s folder", err, warmbox.DepsDir)
	}

	run.write("[kern-kernel: running the set-up, with the network on]\n")
	before, _ := run.read()
	end, err := s.runInSetupBox(s.life, []string{"sh", "-c", setupScript, "setup", isolatePython(s.opts.Setup)}, nil, settings, run)
	if err != nil {
		return err
	}
	if end.Cause != interp.Exited || end.ExitCode != 0 {
		log, _ := run.read()
		return setupFailure(end, log[len(before):])
	}
	return workspace.WriteFile(stampFile, []byte(s.setupStamp()))
}

// prepareDeps makes .deps from outside the box, since an image may have no tools for that.
func (s *Supply) prepareDeps() error {
	// npm would take a registry, and programs to run, from an .npmrc that a cell left there.
	for _, name := range []string{warmbox.DepsDir + "/.npmrc", stampFile} {
		if err := s.opts.Workspace.Remove(name); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return s.opts.Workspace.WriteFile(stampFile, nil) // a set-up that fails half-way must not pass for the earlier one
}

func setupFailure(end interp.Ending, log string) error {
	const maxTail = 8 << 10
	lines := strings.Split(strings.TrimSpace(log[max(0, len(log)-maxTail):]), "\n")
	tail := strings.ToValidUTF8(strings.Join(lines[max(0, len(lines)-15):], "\n"), "")
	if tail != "" {
		tail = " Its last output:\n" + tail
	}
	return fmt.Errorf("the --setup command failed, so no cell can run until it is fixed. %s%s", setupCause(end), tail)
}

// setupStamp is the content of stampFile, in version 2. It adds the environments to the sum, since
// .deps holds only what they lack.
func (s *Supply) setupStamp() string {
	var folders []string
	for _, l := range language.AllWarm() {
		program, _ := s.interpreterOf(l)
		folders = append(folders, strings.TrimPrefix(path.Dir(program), s.opts.Policy.Workspace))
	}
	return fmt.Sprintf("2 %x %s", sha256.Sum256(fmt.Appendf(nil, "%q", folders)), s.setupSum())
}

// isCurrent reports whether a stamp is that of this set-up. Version 1 is the bare sum.
func (s *Supply) isCurrent(stamp string) bool {
	current := s.setupStamp()
	return stamp == current || stamp == current[strings.LastIndexByte(current, ' ')+1:]
}

// setupSum sums the command, the interpreters' versions, and the workspace files that the command
// names or that npm reads unasked.
func (s *Supply) setupSum() string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q", s.opts.Setup, s.opts.Policy.Image)
	for _, l := range language.All() {
		if l.Warm() {
			_, version := s.interpreterOf(l)
			fmt.Fprintf(sum, " %q", version)
		}
	}
	fmt.Fprintln(sum)
	names := namedFiles(s.opts.Setup)
	if strings.Contains(s.opts.Setup, "npm") {
		names = append(names, "package.json", "package-lock.json")
	}
	for _, name := range names {
		for _, file := range []string{name, name + "/pyproject.toml", name + "/setup.py"} {
			if f, err := s.opts.Workspace.Open(file); err == nil {
				n, _ := io.Copy(sum, io.LimitReader(f, 1<<30)) // a file cut short only makes the stamp differ
				f.Close()
				fmt.Fprintf(sum, "%q %d\n", file, n)
			}
		}
	}
	return fmt.Sprintf("%x\n", sum.Sum(nil))
}

// namedFiles returns the words of a command that stand for files. Any other word, such as "install" or a
// package's name, is left out: a cell could make a file of that name, and so have the set-up run again.
func namedFiles(command string) (names []string) {
	words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n;&|()<>='\"[", r) })
	takeAFile := strings.Fields("-r -c -e --requirement --requirements --constraint --constraints --editable sync sh bash . source cat")
	extensions := strings.Fields(". .txt .in .pip .toml .lock .cfg .json .yml .yaml .py .sh .js .mjs .cjs .whl .gz .tgz .zip")
	for i, word := range words {
		if i > 0 && slices.Contains(takeAFile, words[i-1]) && word[0] != '-' || strings.Contains(word, "/") || slices.Contains(extensions, path.Ext(word)) {
			names = append(names, word)
		}
	}
	return names
}
