package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

// version is also the wheel's, which reads this line.
var version = "0.1.0"

func init() { register(newVersionCommand) }

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Long:    "Print the version of kern-kernel. For the engine and the interpreters, see `kern-kernel doctor`.",
		Example: "  kern-kernel version",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "kern-kernel", version)
			return err
		},
	}
}
