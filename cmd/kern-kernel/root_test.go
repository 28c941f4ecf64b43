package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/kern-kernel/kern-kernel/internal/secretargs"
)

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	for _, cmd := range newRootCommand().Commands() {
		if cmd.Short == "" || cmd.Long == "" || !strings.Contains(cmd.Example, "kern-kernel "+cmd.Name()) {
			t.Errorf("%s lacks a summary, a description or an example", cmd.Name())
		}
	}
}

func TestFlagsAreKeptForAnotherFolder(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("KERN_KERNEL_NETWORK", "yes")
	cmd := &cobra.Command{Use: "install"}
	flags := addBoxFlags(cmd, notebookDefaults)
	if err := cmd.ParseFlags(strings.Fields("--memory 1234567 --python env/bin/python --node node22 --mount data:/d:ro --env A=1,2")); err != nil {
		t.Fatal(err)
	}
	want := []string{
		"--python", dir + "/env/bin/python", "--node", "node22", "--memory", "1234567", "--network",
		"--mount", dir + "/data:/d:ro", "--env", "A=1,2",
	}
	if got := flags.args(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSecretsAreBlankedInTheProcessArguments(t *testing.T) {
	const line = "serve --token abc --token=de --env K=v=w --env=L=x --env M --shell=plain -- --env N=y"
	args := strings.Fields(strings.Clone(line))
	if kept := strings.Join(secretargs.Hide(args), " "); kept != line {
		t.Errorf("the copy is %q", kept)
	}
	if got, want := strings.Join(args, " "), "serve --token *** --token=** --env K=*** --env=L=* --env M --shell=plain -- --env N=y"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
