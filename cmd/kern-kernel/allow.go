package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/internal/hostpath"
	"github.com/kern-kernel/kern-kernel/internal/project"
)

func init() {
	register(newAllowCommand)
	register(newTrustCommand)
}

const whenGrantsApply = "A running kernel follows at its next restart."

func newAllowCommand() *cobra.Command {
	long := `Record a grant for the project of the current folder, or for that folder if it is in none.
"kernel" and "run" read the recorded grants at each start and restart. The other commands take only --allow.

Let cells:`
	for _, example := range grant.Examples() {
		long += fmt.Sprintf("\n  %-24s %s", strings.TrimSpace(string(example.Kind)+" "+example.Value), example.Lets(""))
	}
	cmd := &cobra.Command{
		Use:   "allow KIND [VALUE]",
		Short: "Let this project's notebooks reach a folder, a host, a variable or more",
		Long:  long,
		Example: `  kern-kernel allow project
  kern-kernel allow connect localhost:5432
  kern-kernel allow --list
  kern-kernel allow --revoke connect localhost:5432`,
		Args:      cobra.MaximumNArgs(2),
		ValidArgs: grant.Kinds(),
	}
	list := cmd.Flags().Bool("list", false, "show this project's grants")
	revoke := cmd.Flags().Bool("revoke", false, "remove this grant or, with no VALUE, all of its KIND")
	cmd.MarkFlagsMutuallyExclusive("list", "revoke")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *list != (len(args) == 0) {
			return usagef("give either a grant, such as `read ../data`, or --list")
		}
		here, err := project.Open(".", checkSetting)
		if err != nil {
			return err
		}
		out, text := cmd.OutOrStdout(), strings.Join(args, " ")
		if *list {
			return listGrants(out, cmd.ErrOrStderr(), here)
		}
		g, err := grant.Parse(text)
		if *revoke && slices.Contains(grant.Kinds(), text) {
			return revokeGrant(out, here, grant.Grant{Kind: grant.Kind(text)})
		} else if err != nil {
			return usagef("%w", err)
		}
		g = g.From(hostpath.Absolute("."))
		if *revoke {
			return revokeGrant(out, here, g)
		}
		lets, err := here.Allow(g)
		if err != nil {
			return usagef("%w", err)
		}
		fmt.Fprintf(out, "Cells in %s may %s.\n%s\n", here.Dir(), lets, whenGrantsApply)
		return nil
	}
	return cmd
}

func listGrants(out, stderr io.Writer, here *project.Project) error {
	recorded, err := here.Recorded()
	if err != nil {
		return err
	}
	all, warnings := here.Load()
	for i, stored := range all {
		if i < len(all)-len(recorded) {
			stored.Grant += "  (from " + grant.ProjectFile + ")"
		}
		fmt.Fprintln(out, stored.Grant)
	}
	if len(all) == 0 {
		fmt.Fprintf(stderr, "Nothing is allowed for %s.\n", here.Dir())
	}
	for _, warning := range warnings {
		fmt.Fprintln(stderr, "kern-kernel:", warning)
	}
	return nil
}

func revokeGrant(out io.Writer, here *project.Project, g grant.Grant) error {
	removed, err := here.Revoke(g.Kind, g.Value)
	if errors.Is(err, project.ErrNotRecorded) {
		return fmt.Errorf("%s is not recorded for %s; see `kern-kernel allow --list`. For a grant from %s, edit that file",
			g, here.Dir(), grant.ProjectFile)
	} else if err != nil {
		return err
	}
	fmt.Fprintf(out, "Revoked %s.\n%s\n", strings.Join(removed, ", "), whenGrantsApply)
	return nil
}

func newTrustCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Approve this project's " + grant.ProjectFile,
		Long: `Approve the exact content of the project's kern-kernel.toml, and show what it asks for. Read it first: it
can set any box flag. "kernel" and "run" then use it, until it changes.`,
		Example: "  kern-kernel trust",
		Args:    cobra.NoArgs,
	}
	revoke := cmd.Flags().Bool("revoke", false, "withdraw the approval")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		here, err := project.Open(".", checkSetting)
		if err != nil {
			return err
		}
		if *revoke {
			return here.Distrust()
		}
		description, approve, err := here.Review()
		note := "It is trusted already."
		if err == nil && approve != nil {
			note, err = approve()
		}
		if err != nil {
			return usagef("%w", err)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s\n%s\n", description, note)
		return nil
	}
	return cmd
}
