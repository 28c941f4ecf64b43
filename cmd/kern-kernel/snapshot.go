package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kern-kernel/kern-kernel/warmbox"
)

func init() { register(newSnapshotCommand) }

func newSnapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot --workspace DIR FILE.tar.gz",
		Short: "Save a workspace's files as a .tar.gz",
		Long: `Save a workspace's files and folders, .deps included, as a plain .tar.gz that restore, tar and
kern's Python binding all read. Variables are not saved.

Links, special files and .git are left out, and named. FILE is replaced only once the snapshot is
complete; - means standard output.`,
		Example: `  kern-kernel snapshot --workspace ./work monday.tar.gz
  kern-kernel snapshot --workspace ./work - | kern-kernel restore --workspace ./copy -`,
		Args: cobra.ExactArgs(1),
	}
	dir := addWorkspaceFlag(cmd, "the `folder` to save")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		workspace, err := openGivenWorkspace(*dir)
		if err != nil {
			return err
		}
		defer workspace.Close()
		leftOut, err := saveSnapshot(cmd.Context(), workspace, args[0])
		reportLeftOut(cmd, "links, special files and .git are not saved", leftOut)
		return err
	}
	return cmd
}

func saveSnapshot(ctx context.Context, workspace *warmbox.Workspace, file string) (leftOut []string, err error) {
	if file == "-" {
		if term.IsTerminal(int(os.Stdout.Fd())) {
			return nil, usagef("standard output is a terminal: give a file name, or use a pipe")
		}
		return workspace.Snapshot(os.Stdout)
	}
	folder, name, exclude := workspace, nameInWorkspace(workspace, file), []string(nil)
	if name != "" {
		exclude = append(exclude, name)
	} else if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
		pipe, err := os.OpenFile(file, os.O_WRONLY, 0) // or a device, such as /dev/stdout
		if err != nil {
			return nil, err
		}
		defer pipe.Close()
		return workspace.Snapshot(pipe)
	} else {
		if target, err := filepath.EvalSymlinks(file); err == nil {
			file = target
		}
		// A Workspace replaces a file atomically in any folder.
		if folder, err = warmbox.OpenWorkspace(filepath.Dir(file)); err != nil {
			return nil, fmt.Errorf("cannot write %s: %w", file, errors.Unwrap(err))
		}
		defer folder.Close()
		name = filepath.Base(file)
	}
	archive, stop := interruptible(ctx, func(w io.Writer) (err error) {
		leftOut, err = workspace.Snapshot(w, exclude...)
		return err
	})
	defer stop()
	if err := folder.Write(name, archive); err != nil {
		return nil, err
	}
	return leftOut, nil
}

func addWorkspaceFlag(cmd *cobra.Command, usage string) *string {
	return cmd.Flags().String("workspace", os.Getenv("KERN_KERNEL_WORKSPACE"), usage+" (required)")
}

func openGivenWorkspace(dir string) (*warmbox.Workspace, error) {
	if dir == "" {
		return nil, usagef("name the workspace with --workspace DIR")
	}
	workspace, err := warmbox.OpenWorkspace(dir)
	if err != nil {
		return nil, usagef("%v", err)
	}
	if err := warmbox.CheckSource(workspace.Dir()); err != nil {
		workspace.Close()
		return nil, usagef("%v", err)
	}
	return workspace, nil
}

// nameInWorkspace returns the name of file within the workspace, or "" if it lies outside. A file
// inside must be reached through the Workspace, because a cell may have put a link on the way.
func nameInWorkspace(workspace *warmbox.Workspace, file string) (name string) {
	top, statErr := os.Stat(workspace.Dir())
	file, absErr := filepath.Abs(file)
	if statErr != nil || absErr != nil {
		return ""
	}
	for dir := filepath.Dir(file); dir != "/"; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && os.SameFile(info, top) {
			name = file[len(dir)+1:]
		}
	}
	return name
}

// interruptible returns what produce writes. A signal makes the reads fail instead of ending the
// process, so that the reader can clean up.
func interruptible(ctx context.Context, produce func(io.Writer) error) (r io.Reader, stop func()) {
	ctx, stop = signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(context.Cause(ctx)) })
	go func() { writer.CloseWithError(produce(writer)) }()
	return reader, stop
}

func reportLeftOut(cmd *cobra.Command, why string, names []string) {
	const most = 10
	if len(names) == 0 {
		return
	}
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, strconv.Quote(name)) // a cell chose the name
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-most))
	}
	cmd.PrintErrf("kern-kernel: left out %s (%s)\n", strings.Join(shown, ", "), why)
}
