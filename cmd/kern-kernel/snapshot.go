package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kern-kernel/kern-kernel/internal/snapshotfile"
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
		leftOut, err := snapshotfile.Save(cmd.Context(), *dir, args[0])
		reportLeftOut(cmd, "links, special files and .git are not saved", leftOut)
		return err
	}
	return cmd
}

func addWorkspaceFlag(cmd *cobra.Command, usage string) *string {
	return cmd.Flags().String("workspace", os.Getenv("KERN_KERNEL_WORKSPACE"), usage+" (required)")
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
