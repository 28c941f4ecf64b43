package access

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// ResolveSource returns the real path of a mount or workspace and the links on the way, or refuses it.
// The caller hides CredentialsIn that path.
func ResolveSource(path string) (string, []reaper.Link, error) {
	return resolveSource(path, wasWritten)
}

// ResolveOwn is ResolveSource for a folder that has nothing of the host's, and so is not judged by what it holds.
func ResolveOwn(path string) (string, []reaper.Link, error) {
	return resolveSource(path, func(string) bool { return true })
}

func resolveSource(path string, wasWritten func(string) bool) (string, []reaper.Link, error) {
	if path == "" || parse.HasControl(path) {
		return "", nil, Refusef("%q is not a usable path", path)
	}
	resolved, links, err := hostfs.Trace(path)
	var info fs.FileInfo
	if err == nil {
		info, err = os.Stat(resolved)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, Refusef("%s does not exist", path)
	} else if err != nil {
		return "", nil, Refusef("%s cannot be used: %v", path, err)
	}
	places := SensitivePlaces()
	why := places.Objection(resolved)
	if why != "" && wasWritten(resolved) { // a cell may have put there what makes it look sensitive
		why = places.ObjectionByName(resolved)
	}
	if why == "" && !info.IsDir() && !info.Mode().IsRegular() {
		why = "is a socket, device or pipe"
	}
	if why == "" {
		return resolved, links, nil
	}
	if len(links) > 0 {
		path += " (" + resolved + ")"
	}
	return "", nil, Refusef("%s %s, so a box cannot have it; use a folder that holds only what the code needs", path, why)
}

// place is a sensitive path. A folder that holds it is sensitive too.
type place struct {
	path, what string
	open       bool // what lies below it may be used
}

// Places are the sensitive paths of this host and user.
type Places []place

const (
	temporaryWorkspaces = "the folder of every temporary workspace"
	lastingWorkspaces   = "the folder of every lasting workspace"
	ownData             = "kern-kernel's own data" // but for the lasting workspaces, which are listed before it
)

// secretNames are the folders and files that hold credentials, wherever they are found.
func secretNames() []string {
	return []string{".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store", ".netrc", ".git-credentials"}
}

// SensitivePlaces resolves the places as they are now.
func SensitivePlaces() Places {
	var all Places
	dirs := map[string]string{} // most places share a parent, which is resolved once
	add := func(what string, open bool, paths ...string) {
		for _, path := range paths {
			if !filepath.IsAbs(path) {
				continue
			}
			dir, name := filepath.Split(filepath.Clean(path))
			if dirs[dir] == "" {
				dirs[dir] = hostfs.RealPath(filepath.Clean(dir))
			}
			path = filepath.Join(dirs[dir], name)
			all = append(all, place{path, what, open})
			if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
				all = append(all, place{hostfs.RealPath(path), what, open})
			}
		}
	}
	uid := strconv.Itoa(os.Geteuid())
	home := os.Getenv("HOME")
	config, cache := xdgDir("XDG_CONFIG_HOME", ".config"), xdgDir("XDG_CACHE_HOME", ".cache")
	data, temp := xdgDir("XDG_DATA_HOME", ".local/share"), filepath.Join(hostfs.RealPath(os.TempDir()), "kern-kernel-"+uid)

	add("a home folder", true, home, hostfs.AccountHome(uid), "/root", "/home")
	add("a system folder", false, "/etc", "/proc", "/sys", "/boot")
	add("a system folder", true, "/dev", "/dev/shm", "/run", "/usr")
	add("a container engine's state", false, "/var/lib/docker", "/var/lib/containerd", "/var/lib/containers", "/var/lib/kubelet")
	add("a folder of the user's sockets", true, os.Getenv("XDG_RUNTIME_DIR"))
	add("an agent's socket", false, os.Getenv("SSH_AUTH_SOCK"), strings.TrimPrefix(os.Getenv("DOCKER_HOST"), "unix://"))
	if home != "" {
		for _, name := range append(secretNames(), ".pypirc", ".npmrc", ".mozilla", ".jupyter") {
			add("a place for credentials", false, filepath.Join(home, name))
		}
	}
	add("a place for credentials", false, hostfs.Under(config, "gcloud"), hostfs.Under(config, "gh"), hostfs.Under(data, "keyrings"))
	add("a folder of Jupyter's connection files", false, os.Getenv("JUPYTER_RUNTIME_DIR"),
		hostfs.Under(os.Getenv("JUPYTER_DATA_DIR"), "runtime"), hostfs.Under(data, "jupyter/runtime"))
	add("a folder of commands that the host runs", false, hostfs.Under(data, "jupyter/kernels"),
		hostfs.Under(config, "systemd"), hostfs.Under(config, "autostart"))
	add("kern's own state", false, hostfs.Under(config, "kern"), hostfs.Under(cache, "kern"), hostfs.Under(data, "kern"),
		hostfs.Under(os.Getenv("XDG_RUNTIME_DIR"), "kern"), "/tmp/kern-"+uid, "/dev/shm/kern-"+uid, SpareRuntimeDir(), os.Getenv("KERN_CONFIG"))
	add("kern-kernel's own cache", false, hostfs.Under(cache, "kern-kernel"), hostfs.Under(temp, "cache"))
	add(temporaryWorkspaces, true, hostfs.Under(temp, "scratch"))
	add("the folder of every box's /tmp", false, hostfs.Under(temp, hostdirs.BoxTemp))
	own := hostfs.Under(data, "kern-kernel")
	add(lastingWorkspaces, true, hostfs.Under(own, "workspaces"))
	add(ownData, false, own, hostfs.Under(own, "homes"), hostfs.Under(own, "grants"))
	return all
}

// Objection says why the real path is sensitive, or returns "".
func (all Places) Objection(path string) string { return all.objection(path, true) }

// ObjectionByName is Objection without a look at what the path holds.
func (all Places) ObjectionByName(path string) string { return all.objection(path, false) }

func (all Places) objection(path string, look bool) string {
	if path == "/" {
		return "is the whole file system"
	}
	held, ours, lasting := "", false, false
	for _, p := range all {
		switch {
		case path == p.path:
			return "is " + p.what
		case hostfs.Within(path, p.path) && !p.open && (p.what != ownData || !lasting):
			return "is inside " + p.path + ", " + p.what
		case hostfs.Within(p.path, path) && held == "":
			held = "holds " + p.path + ", " + p.what
		}
		lasting = lasting || p.what == lastingWorkspaces && hostfs.Within(path, p.path)
		ours = ours || p.what == temporaryWorkspaces && hostfs.Within(path, p.path)
	}
	switch {
	case held != "":
		return held
	case ours: // wherever TMPDIR is
		return ""
	case look && filepath.Dir(path) == "/home" && (hostfs.IsFile(path+"/.profile") || hostfs.IsFile(path+"/.bashrc")):
		return "is a home folder"
	case hostfs.Within(path, "/dev") && !hostfs.Within(path, "/dev/shm"), hostfs.Within(path, "/run") && !hostfs.Within(path, "/run/media"):
		return "is inside a folder of the system's devices and sockets"
	}
	for _, name := range secretNames() {
		if strings.Contains(path+"/", "/"+name+"/") {
			return "is part of " + name + ", a place for credentials"
		}
	}
	if !look {
		return ""
	}
	if found := CredentialsIn(path); len(found) > 0 {
		return "holds " + found[0] + ", which gives access to other systems"
	}
	return ""
}

// CredentialsIn returns the entries of a folder whose names are those of keys, or of a container engine's
// socket. One that it cannot look into counts whole.
func CredentialsIn(dir string) (found []string) {
	for _, name := range []string{".ssh", ".gnupg", ".aws/credentials", "docker.sock", "podman.sock", "containerd.sock"} {
		top, _, _ := strings.Cut(name, "/")
		if _, err := os.Lstat(filepath.Join(dir, top)); err != nil {
			continue
		}
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil || errors.Is(err, fs.ErrPermission) {
			found = append(found, filepath.Join(dir, top))
		}
	}
	return found
}

func xdgDir(variable, inHome string) string {
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return dir
	}
	return hostfs.Under(os.Getenv("HOME"), inHome)
}

// SpareRuntimeDir is kern's runtime folder for a user who has none. Left to itself kern would keep
// each box's overlay on disk, and ending a box would then wait for that disk to sync.
func SpareRuntimeDir() string { return "/dev/shm/kern-kernel-" + strconv.Itoa(os.Geteuid()) }
