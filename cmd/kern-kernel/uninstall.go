package main

import (
	"github.com/spf13/cobra"

	"github.com/kern-kernel/kern-kernel/internal/install"
	"github.com/kern-kernel/kern-kernel/kernelspec"
)

func init() { register(newUninstallCommand) }

func newUninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall [--user | --sys-prefix | --prefix DIR] [--name NAME]",
		Short: "Remove the kernels from Jupyter",
		Long: `Remove the kernelspecs that install wrote: by default all of them, from this user's Jupyter folder
and the current Python environment. Workspaces, and other programs' kernelspecs, are never touched.`,
		Example: `  kern-kernel uninstall
  kern-kernel uninstall --name big
  kern-kernel uninstall --prefix /usr/local`,
		Args: cobra.NoArgs,
	}
	place := addPlaceFlags(cmd)
	name := cmd.Flags().String("name", "", "remove only the kernelspec with this `NAME`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("name") && *name == "" {
			return usagef("--name is empty; leave it out to remove all")
		}
		dir, prefix, err := place.dir(cmd)
		if err != nil {
			return err
		}
		dirs := []kernelspec.Dir{dir}
		if prefix == "" && !place.user {
			prefix = install.Environment()
			if other := kernelspec.PrefixDir(prefix); prefix != "" && other != dir {
				dirs = append(dirs, other)
			}
		}
		return install.Remove(dirs, *name, cmd.OutOrStdout())
	}
	return cmd
}
