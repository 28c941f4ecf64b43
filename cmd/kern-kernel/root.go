package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/signals"
	"github.com/kern-kernel/kern-kernel/internal/usage"
)

const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// commands is filled by the file of each command, before main starts.
var commands []func() *cobra.Command

func register(newCommand func() *cobra.Command) { commands = append(commands, newCommand) }

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "kern-kernel",
		Short: "Run notebook and agent code in a rootless sandbox",
		Long: `kern-kernel runs Python and Node in a box that has no network and sees none of your files but its
workspace. It is a Jupyter kernel, a notebook runner, a server, and a tool for agents.

Exit codes: 1 a cell failed, 2 bad usage, 124 timeout, 125 the box did not start, 137 out of memory or
killed, 153 a full workspace, 159 a forbidden system call.`,
		Example: `  kern-kernel install                    add the kernels to Jupyter
  kern-kernel run analysis.ipynb         run a notebook in a box
  kern-kernel exec -c 'print(6 * 7)'     run code in a fresh box
  kern-kernel doctor                     check this machine`,
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("kern-kernel {{.Version}}\n")
	for _, newCommand := range commands {
		root.AddCommand(newCommand())
	}
	return root
}

// execute runs a command line, and returns the exit code.
func execute(args []string) int {
	root := newRootCommand()
	root.SetArgs(args)
	parsed := false // an error before this is about flags or arguments
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	cmd, err := root.ExecuteC()

	var code exitCodeError
	var received signals.Received
	var fault *cellrunner.Fault
	switch {
	case err == nil:
		return 0
	case errors.As(err, &code):
		return int(code)
	case errors.As(err, &received):
		return received.ExitCode()
	}
	fmt.Fprintln(os.Stderr, "kern-kernel:", err)
	switch {
	case !parsed || errors.As(err, new(usage.Error)):
		fmt.Fprintf(os.Stderr, "See `%s --help`.\n", cmd.CommandPath())
		return exitUsage
	case errors.Is(err, cellrunner.ErrInvalid):
		return exitUsage
	case errors.As(err, &fault):
		return fault.ExitCode()
	}
	return exitFailed
}

// exitCodeError ends a command that has already said all there is to say.
type exitCodeError int

func (e exitCodeError) Error() string { return fmt.Sprint("exit code ", int(e)) }

func exitWith(code int) error {
	if code == 0 {
		return nil
	}
	return exitCodeError(code)
}

func resultExit(result *cellrunner.Result) error { return exitWith(result.ExitCode) }

func usagef(format string, args ...any) error { return usage.Errorf(format, args...) }
