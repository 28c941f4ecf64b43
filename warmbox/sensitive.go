package warmbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// CheckSource refuses a path that a box must not be given as a mount or a workspace: the system's
// own folders, a home folder, credentials, sockets, what the host will run, and any folder that
// holds one of these. Links are resolved first. The error matches ErrPolicy.
func CheckSource(path string) error {
	_, _, err := resolveSource(path)
	return err
}

func resolveSource(path string) (string, []reaper.Link, error) {
	if path == "" || hasControl(path) {
		return "", nil, refusef("%q is not a usable path", path)
	}
	resolved, links, err := trace(path)
	var info fs.FileInfo
	if err == nil {
		info, err = os.Stat(resolved)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, refusef("%s does not exist", path)
	} else if err != nil {
		return "", nil, refusef("%s cannot be used: %v", path, err)
	}
	why := sensitivePlaces().objection(resolved)
	if why == "" && !info.IsDir() && !info.Mode().IsRegular() {
		why = "is a socket, device or pipe"
	}
	if why == "" {
		return resolved, links, nil
	}
	if len(links) > 0 {
		path += " (" + resolved + ")"
	}
	return "", nil, refusef("%s %s, so a box cannot have it; use a folder that holds only what the code needs", path, why)
}

// place is a sensitive path. A folder that holds it is sensitive too.
type place struct {
	path, what string
	open       bool // what lies below it may be used
}

type places []place

const temporaryWorkspaces = "the folder of every temporary workspace"

// secretNames are the folders and files that hold credentials, wherever they are found.
func secretNames() []string {
	return []string{".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store", ".netrc", ".git-credentials"}
}

func sensitivePlaces() places {
	var all places
	dirs := map[string]string{} // most places share a parent, which is resolved once
	add := func(what string, open bool, paths ...string) {
		for _, path := range paths {
			if !filepath.IsAbs(path) {
				continue
			}
			dir, name := filepath.Split(filepath.Clean(path))
			if dirs[dir] == "" {
				dirs[dir] = realPath(filepath.Clean(dir))
			}
			path = filepath.Join(dirs[dir], name)
			all = append(all, place{path, what, open})
			if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
				all = append(all, place{realPath(path), what, open})
			}
		}
	}
	uid := strconv.Itoa(os.Geteuid())
	home := os.Getenv("HOME")
	config, cache := xdgDir("XDG_CONFIG_HOME", ".config"), xdgDir("XDG_CACHE_HOME", ".cache")
	data, temp := xdgDir("XDG_DATA_HOME", ".local/share"), filepath.Join(realPath(os.TempDir()), "kern-kernel-"+uid)

	add("a home folder", true, home, accountHome(uid), "/root", "/home")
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
	add("a place for credentials", false, under(config, "gcloud"), under(config, "gh"), under(data, "keyrings"))
	add("a folder of Jupyter's connection files", false, os.Getenv("JUPYTER_RUNTIME_DIR"),
		under(os.Getenv("JUPYTER_DATA_DIR"), "runtime"), under(data, "jupyter/runtime"))
	add("a folder of commands that the host runs", false, under(data, "jupyter/kernels"),
		under(config, "systemd"), under(config, "autostart"))
	add("kern's own state", false, under(config, "kern"), under(cache, "kern"), under(data, "kern"),
		under(os.Getenv("XDG_RUNTIME_DIR"), "kern"), "/tmp/kern-"+uid, "/dev/shm/kern-"+uid, spareRuntimeDir(), os.Getenv("KERN_CONFIG"))
	add("kern-kernel's own cache", false, under(cache, "kern-kernel"), under(temp, "cache"))
	add(temporaryWorkspaces, true, under(temp, "scratch"))
	return all
}

// objection says why the real path is sensitive, or returns "".
func (all places) objection(path string) string {
	if path == "/" {
		return "is the whole file system"
	}
	held, ours := "", false
	for _, p := range all {
		switch {
		case path == p.path:
			return "is " + p.what
		case within(path, p.path) && !p.open:
			return "is inside " + p.path + ", " + p.what
		case within(p.path, path) && held == "":
			held = "holds " + p.path + ", " + p.what
		}
		ours = ours || p.what == temporaryWorkspaces && within(path, p.path)
	}
	switch {
	case held != "":
		return held
	case ours: // wherever TMPDIR is
		return ""
	case filepath.Dir(path) == "/home" && (isFile(path+"/.profile") || isFile(path+"/.bashrc")):
		return "is a home folder"
	case within(path, "/dev") && !within(path, "/dev/shm"), within(path, "/run") && !within(path, "/run/media"):
		return "is inside a folder of the system's devices and sockets"
	}
	for _, name := range secretNames() {
		if strings.Contains(path+"/", "/"+name+"/") {
			return "is part of " + name + ", a place for credentials"
		}
	}
	for _, name := range []string{".ssh", ".gnupg", ".aws/credentials", "docker.sock", "podman.sock", "containerd.sock"} {
		if _, err := os.Lstat(filepath.Join(path, name)); err == nil {
			return "holds " + filepath.Join(path, name) + ", which gives access to other systems"
		}
	}
	return ""
}

func under(dir, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, name)
}

func xdgDir(variable, inHome string) string {
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return dir
	}
	return under(os.Getenv("HOME"), inHome)
}

// accountHome reads /etc/passwd, since HOME may point elsewhere. Package os/user would link libc.
func accountHome(uid string) string {
	for line := range strings.Lines(readSmall("/etc/passwd")) {
		if fields := strings.Split(line, ":"); len(fields) >= 7 && fields[2] == uid && fields[5] != "/" {
			return fields[5]
		}
	}
	return ""
}
