package main

import (
	"github.com/spf13/cobra"

	"github.com/kern-kernel/kern-kernel/internal/install"
)

func init() { register(newInstallCommand) }

func newInstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install [--user | --sys-prefix | --prefix DIR] [--name NAME] [flags]",
		Short: "Add the kernels to Jupyter and VS Code",
		Long: `Write the kernelspecs kern-python, kern-python-untrusted and kern-bash, and kern-node if Node is
found. With --name, --language or --untrusted, write just one. The box flags are checked now, and
apply whenever the kernel starts. Beside the others, the untrusted kernel takes only the interpreter
and the limits.

The kernels keep the Python, Node and kern that are found now, whatever Jupyter's PATH is later.
Installing again replaces them. A kernelspec that another program wrote is never replaced.`,
		Example: `  kern-kernel install
  kern-kernel install --sys-prefix
  kern-kernel install --name big --memory 16g --timeout 1h
  kern-kernel install --name project --python .venv/bin/python`,
		Args: cobra.NoArgs,
	}
	place := addPlaceFlags(cmd)
	name := cmd.Flags().String("name", "", "write one kernelspec with this `NAME`, for --language")
	defaults := notebookDefaults
	defaults.maxTimeout = kernelMaxTimeout
	flags := addBoxFlags(cmd, defaults)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dir, prefix, err := place.dir(cmd)
		if err != nil {
			return err
		}
		cfg, err := flags.config()
		if err != nil {
			return err
		}
		request := install.Request{Dir: dir, Prefix: prefix, Config: cfg, Args: flags.args(), OneLanguage: flags.given("language")}
		if cmd.Flags().Changed("name") {
			request.Name = name
		}
		return install.Run(cmd.Context(), request, cmd.OutOrStdout())
	}
	return cmd
}
