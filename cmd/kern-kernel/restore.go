package main

import (
	"github.com/spf13/cobra"

	"github.com/kern-kernel/kern-kernel/internal/snapshotfile"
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
	var disk int64
	cmd.Flags().Var(sizeValue(&disk), "disk", "what the workspace may hold (default: no limit)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		leftOut, err := snapshotfile.Restore(cmd.Context(), *dir, args[0], disk)
		reportLeftOut(cmd, ".git is never restored, as git would run its hooks outside the sandbox", leftOut)
		return err
	}
	return cmd
}
