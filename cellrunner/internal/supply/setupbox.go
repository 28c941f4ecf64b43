package supply

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/internal/installenv"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

const (
	setupTimeout = 30 * time.Minute
	// setupMemory is the least that the set-up gets: an installer needs more than the code it serves.
	setupMemory = 2 << 30
	// setupTempPath is the set-up box's TMPDIR. Large packages would not fit in memory.
	setupTempPath = "/.kern-kernel/tmp"
)

// runInSetupBox runs argv in a box that has the network and the user's index credentials, and returns
// once that is gone. Nothing that a cell wrote may be run or imported there. If ctx ends, the
// program is interrupted. files are written to its TMPDIR.
func (s *Supply) runInSetupBox(
	ctx context.Context, argv []string, files map[string]string, settings installenv.Settings, sink interp.Sink,
) (interp.Ending, error) {
	command, err := s.commandWithInterpreters(argv)
	if err != nil {
		return interp.Ending{}, err
	}
	temp, err := hostdirs.NewScratch("setup")
	if err != nil {
		return interp.Ending{}, err
	}
	defer func() { _ = temp.Remove() }() // a later process sweeps what is left
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(temp.Path, name), []byte(text), 0o600); err != nil {
			return interp.Ending{}, err
		}
	}
	command.Setup = true
	command.Mounts = append(command.Mounts, warmbox.Mount{Source: temp.Path, Target: setupTempPath})
	command.Env = append(command.Env, "_KERN_SETUP=1", "TMPDIR="+setupTempPath, "PYTHONPATH="+childSite, "PYTHONSAFEPATH=1",
		"NPM_CONFIG_UPDATE_NOTIFIER=false", "NPM_CONFIG_FUND=false")
	addSettings(&command, settings)
	s.addUV(&command)

	policy := s.opts.Policy
	policy.Workspace, policy.WillWrite = s.launcher.Workspace(), s.writable()
	policy.Memory = max(s.launcher.Memory(), setupMemory)
	policy.Pids = max(policy.Pids, 512)
	launcher, err := s.newLauncher(policy)
	if err != nil {
		return interp.Ending{}, err
	}
	defer launcher.Close()
	for _, grant := range s.launcher.Paths() {
		if err := launcher.AllowPath(ctx, grant); err != nil {
			return interp.Ending{}, err
		}
	}
	program, err := s.startProgram(ctx, launcher, command, sink)
	if err != nil {
		return interp.Ending{}, err
	}
	program.Do(ctx, &interp.Request{Message: &interp.Code{}, Sink: sink, Timeout: setupTimeout})
	return program.Wait(), nil
}

// setupCause says why a set-up box failed.
func setupCause(end interp.Ending) string {
	switch {
	case end.Cause == interp.Deadline:
		return fmt.Sprintf("It took more than %s.", units.FormatDuration(setupTimeout))
	case end.ByItself():
		return fmt.Sprintf("It exited with code %d.", end.ExitCode)
	}
	return strings.TrimSpace(end.What + " " + end.Advice)
}
