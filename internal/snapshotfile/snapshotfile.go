// Package snapshotfile saves a workspace to a file that the user names, and restores one from it.
package snapshotfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/term"

	"github.com/kern-kernel/kern-kernel/internal/signals"
	"github.com/kern-kernel/kern-kernel/internal/usage"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// Save writes the workspace in dir to file, or to standard output for "-", and names what it left out.
func Save(ctx context.Context, dir, file string) (leftOut []string, err error) {
	workspace, err := openWorkspace(dir)
	if err != nil {
		return nil, err
	}
	defer workspace.Close()
	if file == "-" {
		if term.IsTerminal(int(os.Stdout.Fd())) {
			return nil, usage.Errorf("standard output is a terminal: give a file name, or use a pipe")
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
		folder, err = warmbox.OpenWorkspace(filepath.Dir(file))
		if err != nil {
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

// Restore unpacks file, or standard input for "-", into dir, and names what it left out. It makes dir
// if need be, and removes it again after a failure.
func Restore(ctx context.Context, dir, file string, limit int64) (leftOut []string, err error) {
	made, err := makeFolders(dir)
	if err == nil {
		leftOut, err = unpack(ctx, dir, file, limit)
	}
	if err != nil {
		for _, folder := range made {
			_ = os.Remove(folder)
		}
	}
	return leftOut, err
}

func unpack(ctx context.Context, dir, file string, limit int64) (leftOut []string, err error) {
	workspace, err := openWorkspace(dir)
	if err != nil {
		return nil, err
	}
	defer workspace.Close()
	workspace.SetLimit(limit)
	source := os.Stdin
	if file != "-" {
		if name := nameInWorkspace(workspace, file); name != "" {
			source, err = workspace.Open(name)
		} else {
			source, err = os.Open(file)
		}
		if err != nil {
			return nil, err
		}
		defer source.Close()
	}
	archive, stop := interruptible(ctx, func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
	defer stop()
	return workspace.Restore(archive)
}

// makeFolders is os.MkdirAll that returns the folders that were missing, the deepest first.
func makeFolders(dir string) (missing []string, err error) {
	for d := filepath.Clean(dir); d != filepath.Dir(d); d = filepath.Dir(d) {
		if _, err := os.Lstat(d); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, d)
	}
	if len(missing) == 0 {
		return nil, nil
	}
	return missing, os.MkdirAll(dir, 0o777)
}

func openWorkspace(dir string) (*warmbox.Workspace, error) {
	if dir == "" {
		return nil, usage.Errorf("name the workspace with --workspace DIR")
	}
	workspace, err := warmbox.OpenWorkspace(dir)
	if err != nil {
		return nil, usage.Errorf("%v", err)
	}
	if err := warmbox.CheckSource(workspace.Dir()); err != nil {
		workspace.Close()
		return nil, usage.Errorf("%v", err)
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
	ctx, stop = context.WithCancel(signals.Watch(ctx, signals.Policy{DieOnBrokenPipe: true}))
	reader, writer := io.Pipe()
	// Only the text is kept, so that the command reports the failure and exits with 1.
	context.AfterFunc(ctx, func() { writer.CloseWithError(errors.New(context.Cause(ctx).Error())) })
	go func() { writer.CloseWithError(produce(writer)) }()
	return reader, stop
}
