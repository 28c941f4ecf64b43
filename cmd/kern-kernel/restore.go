package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

func init() { register(newRestoreCommand) }

func newRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore --workspace DIR FILE.tar.gz",
		Short: "Unpack a snapshot into a workspace",
		Long: `Unpack a .tar.gz from snapshot, tar or kern's Python binding into a workspace, which is created if
needed. Files of the same names are replaced, and all others are kept. - means standard input.

An archive is refused if it is damaged, is over 8 GiB or 500,000 entries unpacked, or has a link, a
device, an absolute path or "..". When restore fails, the workspace is as it was.`,
		Example: `  kern-kernel restore --workspace ./work monday.tar.gz`,
		Args:    cobra.ExactArgs(1),
	}
	dir := addWorkspaceFlag(cmd, "the `folder` to unpack into")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		made, err := makeFolders(*dir)
		var leftOut []string
		if err == nil {
			leftOut, err = restoreSnapshot(cmd.Context(), *dir, args[0])
		}
		if err != nil {
			for _, folder := range made {
				_ = os.Remove(folder)
			}
		}
		reportLeftOut(cmd, ".git is never restored, as git would run its hooks outside the sandbox", leftOut)
		return err
	}
	return cmd
}

func restoreSnapshot(ctx context.Context, dir, file string) (leftOut []string, err error) {
	workspace, err := openGivenWorkspace(dir)
	if err != nil {
		return nil, err
	}
	defer workspace.Close()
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
