package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/internal/hostpath"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/project"
)

// checkSetting says why a setting in kern-kernel.toml is no value of a box flag.
func checkSetting(s project.Setting) error {
	scratch := addBoxFlags(&cobra.Command{}, notebookDefaults)
	flag := scratch.set.Lookup(s.Name)
	if flag == nil {
		return fmt.Errorf("%.60q is no setting; use allow, or a box flag from `kern-kernel run --help` without its dashes", s.Name)
	}
	if err := setFlag(flag, s.Value); err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	_, err := scratch.resolve()
	return err
}

// notebookConfig returns the settings for a notebook in dir: the flags, over those of the project's
// trusted file, and with the project's grants. An untrusted notebook gets neither, and no project.
func (f *boxFlags) notebookConfig(dir string) (cellrunner.Config, *project.Project, error) {
	if err := f.readEnvOnce(); err != nil {
		return cellrunner.Config{}, nil, err
	}
	if f.cfg.Untrusted {
		return f.untrustedConfig(dir)
	}
	here, err := project.Open(dir, checkSetting)
	if err != nil {
		return cellrunner.Config{}, nil, err
	}
	settings := here.Settings()
	if at := slices.IndexFunc(settings, func(s project.Setting) bool { return s.Name == "untrusted" }); at >= 0 && !f.given("untrusted") {
		if setFlag(f.set.Lookup("untrusted"), settings[at].Value) == nil && f.cfg.Untrusted {
			return f.untrustedConfig(dir)
		}
	}
	given, givenEnv := map[string]bool{}, f.cfg.Env
	f.cfg.Env = nil
	for _, s := range settings {
		// A kernelspec names the interpreters that were found when it was installed, for all projects.
		pinned := f.defaults.fromKernelspec && language.Named(s.Name) != nil
		given[s.Name] = f.given(s.Name) && !pinned
	}
	for _, s := range settings {
		flag := f.set.Lookup(s.Name)
		if _, isList := flag.Value.(*listValue); isList || !given[s.Name] {
			if err := setFlag(flag, f.anchor(s.Name, s.Value, here.Dir())); err != nil {
				return cellrunner.Config{}, nil, usagef("%s: %w", s.Name, err)
			}
		}
	}
	f.cfg.Env = append(f.cfg.Env, givenEnv...) // the later of two wins
	cfg, err := f.config()
	cfg.GrantDir, cfg.GrantStore = dir, here
	return cfg, here, err
}

func (f *boxFlags) untrustedConfig(dir string) (cellrunner.Config, *project.Project, error) {
	cfg, err := f.config()
	cfg.GrantDir = dir
	return cfg, nil, err
}

// anchor returns a flag's value with any relative path of the host's taken from dir.
func (f *boxFlags) anchor(name, value, dir string) string {
	from := func(path string) string {
		path = hostpath.ExpandHome(path)
		if filepath.IsAbs(path) {
			return filepath.Clean(path)
		}
		return filepath.Join(dir, path)
	}
	source, rest, hasColon := strings.Cut(value, ":")
	switch {
	case name == "mount" && hasColon:
		return from(source) + ":" + rest
	case name == "allow":
		if g, err := grant.Parse(value); err == nil {
			return g.From(dir).String()
		}
	case name == "workspace", language.Named(name) != nil && f.cfg.Image == "" && strings.Contains(value, "/"):
		return from(value)
	}
	return value
}

// suggest says how to allow what a run was refused. here is nil for an untrusted run.
func suggest(here *project.Project, refused []string) string {
	if here != nil {
		return here.Suggest(refused)
	}
	text := "An untrusted run takes grants only as flags. To allow what the sandbox refused, add:"
	for _, lacking := range refused {
		g, _ := grant.Parse(lacking) // the sandbox wrote it
		text += " " + g.Flag()
	}
	return text
}
