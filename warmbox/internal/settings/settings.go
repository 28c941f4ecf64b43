// Package settings copies the user's IPython and matplotlib settings and git identity for a box. Each
// file is chosen by name, so that history, credentials and helpers stay behind.
package settings

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

const (
	// boxDir is where a box sees the copies. The shim learns of it from variable.
	boxDir, variable = layout.Own + "/settings", "KERN_SETTINGS"

	maxFiles   = 256
	gitTimeout = 5 * time.Second
)

// Request says whose settings to copy, and for which boxes.
type Request struct {
	Into      string   // an empty folder, by its real path
	Workspace string   // git's identity may depend on the folder
	Writable  []string // the host's paths that boxes can change
}

// Copy fills r.Into, and returns what shows it to a box.
func Copy(ctx context.Context, r Request) (plan.Extra, error) {
	var extra plan.Extra
	files := sources()
	if len(files) > maxFiles {
		return extra, access.Refusef("you have %d IPython and matplotlib files, and the limit is %d", len(files), maxFiles)
	}
	sensitive := access.SensitivePlaces()
	for name, path := range files {
		text, err := r.read(path, sensitive)
		if err == nil {
			err = write(filepath.Join(r.Into, name), text)
		}
		if err != nil {
			return extra, err
		}
	}
	extra.Show(r.Into, boxDir)
	extra.Env = []string{variable + "=" + boxDir}
	if files["matplotlib/matplotlibrc"] != "" {
		extra.Env = append(extra.Env, "MATPLOTLIBRC="+boxDir+"/matplotlib/matplotlibrc")
	}
	identity, err := r.gitIdentity(ctx)
	if identity == "" {
		return extra, err
	}
	// The mount serves a process that is running, and the variable a git with another prefix, as conda's.
	extra.Show(r.Into+"/gitconfig", "/etc/gitconfig")
	extra.Env = append(extra.Env, "GIT_CONFIG_SYSTEM=/etc/gitconfig")
	return extra, write(r.Into+"/gitconfig", identity)
}

// sources maps the name of each copy to the user's file.
func sources() map[string]string {
	home := os.Getenv("HOME")
	config := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), hostfs.Under(home, ".config"))
	files := map[string]string{}
	add := func(to, dir string, patterns ...string) {
		for _, pattern := range patterns {
			for _, path := range hostfs.PathsIn(dir, pattern) {
				if filepath.IsAbs(path) && hostfs.IsFile(path) {
					files[filepath.Join(to, filepath.Base(path))] = path
				}
			}
		}
	}
	ipython := cmp.Or(os.Getenv("IPYTHONDIR"), hostfs.Under(home, ".ipython"))
	if os.Getenv("IPYTHONDIR") == "" && !hostfs.IsDir(ipython) {
		ipython = hostfs.Under(config, "ipython")
	}
	profile := hostfs.Under(ipython, "profile_default")
	add("ipython", profile, "ipython_config.py", "ipython_config.json", "ipython_kernel_config.py", "ipython_kernel_config.json")
	add("ipython/startup", hostfs.Under(profile, "startup"), "*.py", "*.ipy")

	matplotlib := cmp.Or(os.Getenv("MPLCONFIGDIR"), hostfs.Under(config, "matplotlib"))
	add("matplotlib/stylelib", hostfs.Under(matplotlib, "stylelib"), "*.mplstyle")
	add("matplotlib", matplotlib, "matplotlibrc")
	chosen := os.Getenv("MATPLOTLIBRC") // a file or its folder, which wins
	add("matplotlib", chosen, "matplotlibrc")
	if filepath.IsAbs(chosen) && hostfs.IsFile(chosen) {
		files["matplotlib/matplotlibrc"] = chosen
	}
	return files
}

// read refuses a file that a cell could have pointed at something else, or that leads to credentials.
func (r Request) read(path string, sensitive access.Places) (string, error) {
	resolved, links, err := hostfs.Trace(path)
	if err != nil {
		return "", access.Refusef("cannot read %s: %v", path, err)
	}
	if at := slices.IndexFunc(links, func(link reaper.Link) bool { return hostfs.WithinAny(link.Path, r.Writable...) }); at >= 0 {
		return "", access.Refusef("%s is a link that a cell could have made; put the file itself there", links[at].Path)
	}
	if why := sensitive.Objection(resolved); why != "" {
		return "", access.Refusef("%s leads to %s, which %s; put the file itself there", path, resolved, why)
	}
	// The handle follows no link, so a box cannot swap one in after the checks.
	handle, err := reaper.OpenPath(resolved)
	if err != nil {
		return "", access.Refusef("cannot read %s: %v", path, err)
	}
	defer reaper.CloseAll([]int{handle})
	opened := fmt.Sprintf("/proc/self/fd/%d", handle)
	text := hostfs.ReadSmall(opened)
	if info, err := os.Stat(opened); err != nil || int64(len(text)) != info.Size() {
		return "", access.Refusef("%s is over 4 MiB, or you may not read it; move it away", path)
	}
	return text, nil
}

func write(path, text string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
}

// gitIdentity returns a configuration that holds only the user's name and e-mail address, or "". It
// asks git, since the answer may come from an included file.
func (r Request) gitIdentity(ctx context.Context) (string, error) {
	git := r.findGit()
	if git == "" {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, git, "config", "--global", "--includes", "--null", "--get-regexp", `^user\.(name|email)$`)
	cmd.Dir = r.Workspace
	output, err := cmd.Output()
	failure, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case exited && failure.ExitCode() == 1: // neither is set
		return "", nil
	case exited:
		return "", access.Refusef("git cannot tell your name (%v): %.300s", err, strings.TrimSpace(string(failure.Stderr)))
	case err != nil:
		return "", fmt.Errorf("cannot ask git for your name: %w", err)
	}
	text, quote := "[user]\n", strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for entry := range strings.SplitSeq(string(output), "\x00") {
		if key, value, found := strings.Cut(entry, "\n"); found {
			text += "\t" + strings.TrimPrefix(key, "user.") + ` = "` + quote.Replace(value) + "\"\n"
		}
	}
	return text, nil
}

// findGit passes over a program that a box could have written, and prefers the system's.
func (r Request) findGit() string {
	for _, dir := range append([]string{"/usr/bin"}, hostfs.SearchPath()...) {
		path := filepath.Join(dir, "git")
		resolved, links, err := hostfs.Trace(path)
		exposed := hostfs.WithinAny(resolved, r.Writable...) ||
			slices.ContainsFunc(links, func(link reaper.Link) bool { return hostfs.WithinAny(link.Path, r.Writable...) })
		if err == nil && hostfs.IsProgram(resolved) && !exposed {
			return resolved
		}
	}
	return ""
}
