package warmbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/interpreter"
)

const activationTimeout = 30 * time.Second

// activate gives a conda environment the variables that its activation scripts set. The scripts run in
// a box, once for each state of the environment. If they fail, cells run without, after a warning.
func (i *Interpreter) activate(ctx context.Context) {
	scripts := i.found.Activation
	if scripts == nil {
		return
	}
	cached, cacheErr := hostfs.CachePath("activations", scripts.Key)
	output := hostfs.ReadSmall(cached)
	if i.found.Activate(output) {
		return
	}
	output, err := i.runAlone(ctx, scripts)
	if err == nil && !i.found.Activate(output) {
		err = errors.New("one of them ended the shell")
	}
	if err != nil {
		i.warning = fmt.Sprintf("The activation scripts in %s did not finish (%v), so cells lack the variables that they set. "+
			"Correct them, or give those variables with --env.", scripts.Dir, err)
	} else if cacheErr == nil {
		hostfs.WriteCache(cached, output)
	}
}

// runAlone returns the output of the scripts' command. Its box has the interpreter and nothing else of
// the user's, so that what is cached depends on no workspace and holds no secret.
func (i *Interpreter) runAlone(ctx context.Context, scripts *interpreter.Activation) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, activationTimeout)
	defer cancel()
	empty, err := hostdirs.NewScratch("workspace")
	if err != nil {
		return "", err
	}
	defer func() { _ = empty.Remove() }() // a later start clears what is left
	// The built-in engine, since a search for kern would not know which folders cells can write.
	launcher, err := NewLauncher(Policy{Engine: EngineBuiltin, Workspace: empty.Path})
	if err != nil {
		return "", err
	}
	defer launcher.Close()
	box, err := launcher.Start(ctx, Command{Argv: scripts.Argv, Interpreters: []*Interpreter{i}, NoControl: true})
	if err != nil {
		return "", err
	}
	stdout, stderr := os.NewFile(uintptr(box.Stdout), "stdout"), os.NewFile(uintptr(box.Stderr), "stderr")
	defer stdout.Close()
	defer stderr.Close()
	defer context.AfterFunc(ctx, box.Kill)()
	go func() { // ends with the box, which closing the launcher ends
		<-box.Main().Done()
		box.Kill() // what a script left running holds the pipe open
	}()
	output, err := io.ReadAll(io.LimitReader(stdout, hostfs.MaxSmallFile))
	return string(output), errors.Join(err, ctx.Err())
}
