// Package layout names the fixed paths of a box, and its user. The private folders, which the reaper mounts, are
// named in package reaper.
package layout

import (
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
)

const (
	// Workspace is where a box sees its workspace.
	Workspace = "/workspace"
	// Deps is the folder in a workspace that holds installed packages.
	Deps = ".deps"
	// Own holds what kern-kernel itself brings into a box.
	Own = "/.kern-kernel"
	// Host holds the host's paths whose own names mean something else in a box.
	Host = Own + "/host"
	// Reaper is where a kern box sees this program.
	Reaper = Own + "/reaper"
	// CPUs is where numeric libraries count the cores.
	CPUs = "/sys/devices/system/cpu"
	// Cgroup is where libraries read their limits, in a box as on the host.
	Cgroup = "/sys/fs/cgroup"
)

// SystemDirs are the host's folders of programs and libraries. Most are links into the first.
func SystemDirs() []string {
	return []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}
}

// Aside returns where a box sees a host path. That is the same path, unless the host has a
// /workspace of its own.
func Aside(path string) string {
	if hostfs.WithinAny(path, Workspace, Own) {
		return Host + path
	}
	return path
}
