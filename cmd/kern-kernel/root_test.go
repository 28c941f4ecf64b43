package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/kern-kernel/kern-kernel/cellrunner"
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

func TestASensitiveFolderGetsALastingWorkspace(t *testing.T) {
	data := t.TempDir()
	t.Setenv("XDG_DATA_HOME", data)
	var cfg cellrunner.Config
	notice, err := useFolder(&cfg, "/etc")
	want := filepath.Join(data, "kern-kernel", "workspaces", "etc-2824684d") // users keep files under this name
	if err != nil || cfg.Workspace != want || !strings.Contains(notice, want) {
		t.Errorf("got %q, %q, %v", cfg.Workspace, notice, err)
	}
	cfg = cellrunner.Config{}
	dir := t.TempDir()
	if notice, err := useFolder(&cfg, dir); err != nil || notice != "" || cfg.Workspace != dir {
		t.Errorf("got %q, %q, %v", cfg.Workspace, notice, err)
	}
}

func TestSecretsAreBlankedInTheProcessArguments(t *testing.T) {
	const line = "serve --token abc --token=de --env K=v=w --env=L=x --env M --shell=plain -- --env N=y"
	args := strings.Fields(strings.Clone(line))
	if kept := strings.Join(hideSecrets(args), " "); kept != line {
		t.Errorf("the copy is %q", kept)
	}
	if got, want := strings.Join(args, " "), "serve --token *** --token=** --env K=*** --env=L=* --env M --shell=plain -- --env N=y"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
