package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/mcpserver"
	"github.com/kern-kernel/kern-kernel/internal/signals"
)

func init() { register(newMCPCommand) }

func newMCPCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Offer a sandbox to a model, as an MCP server on standard input and output",
		Long: `Mcp serves the Model Context Protocol. Its tools run code and shell commands, read and write files,
read, edit and run notebooks, save and return to checkpoints, and fork. Variables last from call to call
unless --ephemeral is given.

It can take the place of kern-mcp, and reads that server's variables: KERN_MCP_IMAGE, _SETUP,
_MEMORY_MB, _TIMEOUT, _WORKSPACE, _WORKSPACE_MAX_MB, _PROFILES, _PREWARM and _KERNEL. Flags and
KERN_KERNEL_* win over them.`,
		Example: `  kern-kernel mcp
  kern-kernel mcp --workspace ~/agent-files --timeout 2m --rollback`,
		Args: cobra.NoArgs,
	}
	defaults := scriptDefaults
	defaults.audience = cellrunner.AudienceGuest
	flags := addBoxFlags(cmd, defaults)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := readKernMCPVariables(flags); err != nil {
			return err
		}
		cfg, err := flags.config()
		if err != nil {
			return err
		}
		cfg.Commands = true // for the shell tool
		if !flags.given("prewarm") {
			cfg.Prewarm = 1
		}
		return converse(cmd.Context(), cfg, signals.Policy{}, func(ctx context.Context, sandbox *cellrunner.Sandbox) error {
			return mcpserver.Serve(ctx, sandbox, version, os.Stdin, os.Stdout)
		})
	}
	return cmd
}

// readKernMCPVariables gives each flag that is still unset the value of kern-mcp's variable for it.
func readKernMCPVariables(flags *boxFlags) error {
	asIs := func(text string) (string, error) { return text, nil }
	for _, v := range []struct {
		name, flag string
		translate  func(string) (string, error) // to the flag's form; "" leaves the flag alone
	}{
		{"KERN_MCP_IMAGE", "image", asIs},
		{"KERN_MCP_SETUP", "setup", asIs},
		{"KERN_MCP_WORKSPACE", "workspace", asIs},
		{"KERN_MCP_PREWARM", "prewarm", asIs},
		{"KERN_MCP_MEMORY_MB", "memory", amountIn("m", "megabytes")},
		{"KERN_MCP_WORKSPACE_MAX_MB", "disk", amountIn("m", "megabytes")},
		{"KERN_MCP_TIMEOUT", "timeout", amountIn("s", "seconds")},
		{"KERN_MCP_PROFILES", "profile", withoutEmptyItems},
		{"KERN_MCP_KERNEL", "ephemeral", opposite},
	} {
		text := strings.TrimSpace(os.Getenv(v.name))
		if text == "" || flags.given(v.flag) || v.flag == "ephemeral" && flags.given("rollback") {
			continue
		}
		value, err := v.translate(text)
		if err == nil && value != "" {
			err = flags.set.Set(v.flag, value)
		}
		if err != nil {
			return usagef("%s cannot be used: %w", v.name, err)
		}
	}
	for _, name := range []string{"KERN_MCP_USER", "KERN_MCP_TMPFS_MB"} {
		if os.Getenv(name) != "" {
			fmt.Fprintf(os.Stderr, "kern-kernel: %s is ignored, as there is no such setting here\n", name)
		}
	}
	return nil
}

// amountIn reads a bare number. To kern-mcp, 0 means that the variable sets no limit of its own.
func amountIn(suffix, unit string) func(string) (string, error) {
	return func(text string) (string, error) {
		switch {
		case strings.Trim(text, "0123456789.") != "":
			return "", fmt.Errorf("%.80q is not a number of %s", text, unit)
		case strings.Trim(text, "0") == "":
			return "", nil
		}
		return text + suffix, nil
	}
}

func withoutEmptyItems(text string) (string, error) {
	return strings.Join(strings.Fields(strings.ReplaceAll(text, ",", " ")), ","), nil
}

func opposite(text string) (string, error) {
	switch strings.ToLower(text) {
	case "1", "true", "yes", "on":
		return "false", nil
	case "0", "false", "no", "off":
		return "true", nil
	}
	return "", errors.New("use 1 to keep variables between calls, or 0 for a fresh box each time")
}
