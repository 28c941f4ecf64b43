package install

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/atomicfile"
	"github.com/kern-kernel/kern-kernel/internal/hostpath"
)

// Environment returns the Python environment that holds this program, or else the active one, or else
// that of the Python on PATH, or "".
func Environment() string {
	if self, err := os.Executable(); err == nil {
		prefix := filepath.Dir(filepath.Dir(self))
		for _, sign := range []string{"pyvenv.cfg", "conda-meta"} {
			if _, err := os.Stat(filepath.Join(prefix, sign)); err == nil {
				return prefix
			}
		}
	}
	if active := cmp.Or(os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX")); active != "" {
		return active
	}
	out, _ := exec.Command("python3", "-I", "-c", "import sys; print(sys.prefix)").Output()
	return strings.TrimSpace(string(out))
}

// OwnInterpreter returns an interpreter of the environment that the wheel put this binary in, or "".
// Its kernels then run that environment's code, whether or not it is activated.
func OwnInterpreter(name string) string {
	self, err := os.Executable()
	if err != nil {
		return ""
	}
	bin := filepath.Dir(self)
	for _, needed := range []string{name, "../share/jupyter/kernels/kern-python"} {
		if _, err := os.Stat(filepath.Join(bin, needed)); err != nil {
			return ""
		}
	}
	return filepath.Join(bin, name)
}

// ownProgram returns this program's path, and whether it is one that `go run` will delete. A link
// that started it is kept, since an upgrade may move what the link points to.
func ownProgram() (path string, temporary bool, err error) {
	path, err = os.Executable()
	if err != nil {
		return "", false, err
	}
	// Go runs programs from go-build123/b001/exe, or from a folder HASH-d of its cache.
	folder := filepath.Base(filepath.Dir(path))
	if folder == "exe" && strings.Contains(path, "/go-build") || len(folder) == 66 && strings.HasSuffix(folder, "-d") {
		return path, true, nil
	}
	if link, err := exec.LookPath(os.Args[0]); err == nil {
		if target, _ := filepath.EvalSymlinks(hostpath.Absolute(link)); target == path {
			path = hostpath.Absolute(link)
		}
	}
	return path, false, nil
}

// copyProgram replaces dst by renaming, since a kernel may be running it.
func copyProgram(src, dst string) error {
	content, err := os.ReadFile(src)
	if err != nil {
		return err
	}
	return atomicfile.Write(dst, content, 0o755)
}
