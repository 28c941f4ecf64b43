package grant

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/atomicfile"
	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
)

// ProjectFile holds a project's settings and grants.
const ProjectFile = "kern-kernel.toml"

// markers are the files that make a folder a project, the strongest first.
var markers = [][]string{{ProjectFile}, {".git"}, {"pyproject.toml", "package.json"}}

// Root is where a project begins.
type Root struct {
	// Dir is a real path. Marker is the file that made it a project, or "" if Dir is in none.
	Dir, Marker string
	// Warning is for the user, if it is not empty.
	Warning string

	unguarded error // why it could not be remembered
}

// Check says why the project cannot be granted.
func (r Root) Check() error {
	if r.Marker == "" {
		return fmt.Errorf("%s is in no project; put a %s at the project's top, or allow a folder with read or write", r.Dir, ProjectFile)
	}
	if r.unguarded != nil {
		return fmt.Errorf("%s lies in another project, and that cannot be recorded (%w); set XDG_DATA_HOME to a folder that you can write", r.Dir, r.unguarded)
	}
	return nil
}

// FindProject returns the project that holds dir. The home folder and those above it are never one.
//
// A cell that may write a project can delete its marker, and so put later boxes into an enclosing
// project, with that one's files and grants. So a project that lies inside another is remembered, and
// stays one if its marker has gone.
func FindProject(dir string) (Root, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Root{}, fmt.Errorf("cannot look for the project: %w", err)
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return Root{Dir: dir}, nil // whoever uses the folder says what is wrong with it
	}
	dir = resolved
	folders := candidates(dir)
	at, marker := nearestMarker(folders)
	if at < 0 {
		return Root{Dir: dir}, nil
	}
	for _, inner := range folders[:at] {
		if root, err := recall(inner); err != nil || root.Dir != "" {
			return root, err
		}
	}
	root := Root{Dir: folders[at], Marker: marker}
	if outer, _ := nearestMarker(folders[at+1:]); outer >= 0 {
		root.unguarded = remember(root)
	}
	return root, nil
}

// candidates lists dir and the folders above it, the nearest first.
func candidates(dir string) []string {
	home, _ := os.UserHomeDir()
	if resolved, err := filepath.EvalSymlinks(home); err == nil {
		home = resolved
	}
	var folders []string
	for ; dir != "/" && !strings.HasPrefix(home+"/", dir+"/"); dir = filepath.Dir(dir) {
		folders = append(folders, dir)
	}
	return folders
}

func nearestMarker(folders []string) (at int, marker string) {
	for _, names := range markers {
		for i, folder := range folders {
			for _, name := range names {
				if !isGone(filepath.Join(folder, name)) {
					return i, name
				}
			}
		}
	}
	return -1, ""
}

func isGone(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// StorePath returns the file that records something about key, in a folder that no box can reach.
func StorePath(key, extension string) (string, error) {
	data, err := hostdirs.Data()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(data, "grants")
	return filepath.Join(dir, fmt.Sprintf("%x%s", sha256.Sum256([]byte(key)), extension)), os.MkdirAll(dir, 0o700)
}

// A remembered project is a file that holds its marker's name. The extension has the format's version.
const rootExtension = ".root-v1"

func remember(root Root) error {
	path, err := StorePath(root.Dir, rootExtension)
	if err != nil {
		return err
	}
	if known, _ := os.ReadFile(path); string(known) == root.Marker {
		return nil
	}
	return atomicfile.Write(path, []byte(root.Marker), 0o600)
}

// recall returns the zero Root unless dir was a project, and has lost its marker.
func recall(dir string) (Root, error) {
	path, err := StorePath(dir, rootExtension)
	if err != nil {
		return Root{}, nil // with no data folder, no project inside another was ever granted
	}
	marker, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Root{}, nil
	case err != nil || !isGone(filepath.Join(dir, string(marker))):
		return Root{}, err
	}
	return Root{Dir: dir, Marker: string(marker), Warning: fmt.Sprintf("%s has lost its %s. It stays the project, since a cell could "+
		"have removed that. To use the project around it instead, delete %s.", dir, marker, path)}, nil
}
