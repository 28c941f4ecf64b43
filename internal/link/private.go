package link

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/internal/hostpath"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

const (
	longestTimeout = 365 * 24 * time.Hour
	mostPids       = 1 << 21
)

// Policy returns the settings of a private server, which runs on the caller's machine and so can honour
// the options that name its files and programs. It changes nothing there; see [MakeWorkspace].
func (o *Options) Policy() (cellrunner.Config, error) {
	policy := o.policy
	if len(o.labels) > 0 {
		return policy, refuse("labels", "are for a server's list of sandboxes; give its url too, or leave them out")
	}
	policy.MaxTimeout, policy.AfterFault, policy.SkipFiles = longestTimeout, cellrunner.AfterFaultRestart, !o.trackFiles
	policy.Pids = cmp.Or(policy.Pids, mostPids)
	if !o.given["memory_mb"] { // a profile's limit then holds
		policy.Memory, policy.DefaultMemory = 0, policy.Memory
	} else if policy.Memory == 0 {
		var machine syscall.Sysinfo_t
		if err := syscall.Sysinfo(&machine); err != nil {
			return policy, err
		}
		policy.DefaultMemory = int64(machine.Totalram) * int64(machine.Unit)
	}
	policy.Allow = nil
	for _, text := range o.policy.Allow {
		g, err := grant.Parse(text)
		if err != nil {
			return policy, refuse("allow", "has a bad grant: %v", err)
		}
		policy.Allow = append(policy.Allow, g.From(hostpath.Absolute(".")).String())
	}
	for _, mount := range policy.Mounts {
		if err := checkSource("mounts", mount.Source); err != nil {
			return policy, err
		}
	}
	if o.given["workspace"] && policy.Workspace == "" {
		return policy, refuse("workspace", "is empty; give a folder, or leave it out for a temporary one")
	}
	if policy.Workspace != "" && policy.Setup == "" && !o.given["deps_readonly"] {
		// Guarding a .deps that is not there would leave an empty one in the caller's folder.
		_, err := os.Lstat(filepath.Join(hostpath.ExpandHome(policy.Workspace), warmbox.DepsDir))
		policy.DepsReadOnly = !errors.Is(err, fs.ErrNotExist)
	}
	return policy, nil
}

func checkSource(option, path string) error {
	if err := warmbox.CheckSource(path); err != nil {
		return &OptionError{Option: option, Message: "is refused: " + err.Error(), Mount: true}
	}
	return nil
}

// MakeWorkspace creates the folder of the option workspace, with its parents, and returns its real path.
// If a box may not have it, nothing is left behind.
func MakeWorkspace(path string) (string, error) {
	path = hostpath.Absolute(hostpath.ExpandHome(path))
	var missing []string
	for dir := path; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
			missing = append(missing, dir)
		}
	}
	err := os.MkdirAll(path, 0o777)
	if err != nil {
		err = refuse("workspace", "must be a folder, or a path where one can be made: %v", err)
	} else {
		err = checkSource("workspace", path)
	}
	if err == nil {
		return filepath.EvalSymlinks(path)
	}
	for _, dir := range missing {
		_ = os.Remove(dir) // it may not have been made
	}
	return "", err
}
