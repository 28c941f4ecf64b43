package kernelspec

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/kern-kernel/kern-kernel/internal/atomicfile"
	"github.com/kern-kernel/kern-kernel/internal/jsonio"
)

// ErrForeign matches the error for a kernelspec that another program wrote.
var ErrForeign = errors.New("not one of kern-kernel's kernelspecs")

// Dir is a folder of kernelspecs, such as ~/.local/share/jupyter/kernels. It need not exist yet.
type Dir string

// UserDir returns where Jupyter looks for this user's own kernelspecs.
func UserDir() (Dir, error) {
	data := os.Getenv("JUPYTER_DATA_DIR")
	if data == "" {
		base := os.Getenv("XDG_DATA_HOME")
		if base == "" {
			home, err := os.UserHomeDir()
			if err != nil {
				return "", errors.New("no Jupyter folder for this user: set HOME or JUPYTER_DATA_DIR")
			}
			base = filepath.Join(home, ".local", "share")
		}
		data = filepath.Join(base, "jupyter")
	}
	dir, err := filepath.Abs(filepath.Join(data, "kernels"))
	return Dir(dir), err
}

// PrefixDir returns where Jupyter looks under a prefix: a Python environment, or /usr/local.
func PrefixDir(prefix string) Dir { return Dir(filepath.Join(prefix, "share", "jupyter", "kernels")) }

// Path returns the folder of the kernelspec called name.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// List returns the kernelspecs in d, sorted by name. One that cannot be read has only its Name.
func (d Dir) List() ([]Spec, error) {
	entries, err := os.ReadDir(string(d))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var specs []Spec
	for _, entry := range entries {
		var s Spec
		content, err := readSpec(filepath.Join(d.Path(entry.Name()), "kernel.json"))
		if errors.Is(err, fs.ErrNotExist) || entry.Type().IsRegular() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if json.Unmarshal(content, &s) != nil {
			s = Spec{}
		}
		s.Name = entry.Name()
		specs = append(specs, s)
	}
	return specs, nil
}

// readSpec neither waits nor reads without end, since the folder may be one that cells can write.
func readSpec(path string) ([]byte, error) {
	const maxSize = 1 << 20
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fs.ErrInvalid
	}
	return io.ReadAll(io.LimitReader(f, maxSize))
}

// find returns our kernelspec called name, in any case, as Jupyter matches names.
func (d Dir) find(name string) (Spec, error) {
	specs, err := d.List()
	if err != nil {
		return Spec{}, err
	}
	for _, s := range specs {
		if !strings.EqualFold(s.Name, name) {
			continue
		}
		if s.Owner() == "" {
			return s, fmt.Errorf("%s is %w", d.Path(s.Name), ErrForeign)
		}
		return s, nil
	}
	return Spec{}, &fs.PathError{Op: "find", Path: d.Path(name), Err: fs.ErrNotExist}
}

// Write creates the kernelspec s, or replaces ours of that name, and reports whether it replaced one.
func (d Dir) Write(s Spec) (replaced bool, err error) {
	if err := checkName(s.Name); err != nil {
		return false, err
	}
	_, err = d.find(s.Name)
	replaced = err == nil
	if !replaced && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	folder := d.Path(s.Name)
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return false, err
	}
	if s.Logos != nil {
		logos, _ := fs.Glob(s.Logos, "logo-*")
		for _, logo := range logos {
			content, err := fs.ReadFile(s.Logos, logo)
			if err == nil {
				err = atomicfile.Write(filepath.Join(folder, logo), content, 0o644)
			}
			if err != nil {
				return false, err
			}
		}
	}
	content, err := jsonio.Marshal(s, jsonio.Indent, jsonio.EscapeHTML)
	if err != nil {
		return false, err
	}
	return replaced, atomicfile.Write(filepath.Join(folder, "kernel.json"), append(content, '\n'), 0o644)
}

// Remove deletes our kernelspec called name. If there is none, the error matches fs.ErrNotExist.
func (d Dir) Remove(name string) error {
	s, err := d.find(name)
	if err != nil {
		return err
	}
	return os.RemoveAll(d.Path(s.Name))
}
