package private

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/atomicfile"
	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
)

// Each home is a folder in Homes, named after its workspace. A box sees only filesName.
const (
	filesName  = "files"
	recordName = "home.json"
	// madeName lists the placeholders, each ended by a NUL. Every user of the home has a shared lock on it.
	madeName      = "placeholders"
	formatVersion = 1
)

type record struct {
	Version   int    `json:"version"`
	Workspace string `json:"workspace"`
}

// Home is the lasting home of one workspace, which other processes may have open too. It is safe
// for concurrent use.
type Home struct {
	// Dir is the real path of the folder that boxes see.
	Dir     string
	made    *os.File
	closing sync.Once
}

// Homes returns the folder that holds every home.
func Homes() (string, error) {
	data, err := hostdirs.Data()
	return hostfs.RealPath(filepath.Join(data, "homes")), err
}

// OpenHome opens the home of the workspace at a real path, and first makes it if there is none.
func OpenHome(workspace string) (*Home, error) {
	homes, err := Homes()
	if err != nil {
		return nil, err
	}
	// Users keep files under this name, so it must stay the same in every release.
	sum := sha256.Sum256([]byte(workspace))
	holder := filepath.Join(homes, fmt.Sprintf("%.40s-%x", plainName(filepath.Base(workspace)), sum[:16]))
	h := &Home{Dir: filepath.Join(holder, filesName)}
	if err := os.MkdirAll(h.Dir, 0o700); err != nil {
		return nil, err
	}
	h.Dir = hostfs.RealPath(h.Dir)
	if err := checkRecord(filepath.Join(holder, recordName), workspace); err != nil {
		return nil, err
	}
	h.made, err = os.OpenFile(filepath.Join(holder, madeName), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	h.tidy() // after a process that was killed
	for errors.Is(unix.Flock(int(h.made.Fd()), unix.LOCK_SH), unix.EINTR) {
		continue // where there are no locks, tidy does nothing
	}
	return h, nil
}

func plainName(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, name)
}

// checkRecord refuses the format of a later release, and writes a record that is missing or damaged.
func checkRecord(path, workspace string) error {
	var found record
	if json.Unmarshal([]byte(hostfs.ReadSmall(path)), &found) == nil && found.Version != 0 {
		if found.Version != formatVersion {
			return fmt.Errorf("%s has format %d, which needs a newer kern-kernel", path, found.Version)
		}
		return nil
	}
	data, _ := json.Marshal(record{Version: formatVersion, Workspace: workspace}) // a number and a string always encode
	return atomicfile.Write(path, append(data, '\n'), 0o600)
}

// Restore makes the folder again, which the user may clear at any time, and opens it if a cell closed it.
func (h *Home) Restore() error {
	if err := os.MkdirAll(h.Dir, 0o700); err != nil {
		return fmt.Errorf("cannot make the private home: %w", err)
	}
	return h.Furnish(nil)
}

// Furnish makes placeholders that last until the home's last user closes it.
func (h *Home) Furnish(wanted []Placeholder) error {
	return Furnish(h.Dir, wanted, func(name string) {
		_, _ = h.made.WriteString(name + "\x00") // one that is not listed only stays
	})
}

// Close is called once this process's boxes have ended. It may be called again.
func (h *Home) Close() (err error) {
	h.closing.Do(func() {
		h.tidy()
		err = h.made.Close()
	})
	return err
}

// tidy removes the placeholders, unless the home is in use: that would take mounts out of running boxes.
func (h *Home) tidy() {
	if unix.Flock(int(h.made.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		return
	}
	listed, _ := io.ReadAll(io.NewSectionReader(h.made, 0, hostfs.MaxSmallFile))
	top, err := unix.Open(h.Dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil || len(listed) == 0 {
		_ = unix.Close(top)
		return
	}
	defer unix.Close(top)
	names := strings.Split(string(listed), "\x00")
	for _, name := range slices.Backward(names[:len(names)-1]) {
		removePlaceholder(top, name)
	}
	_ = h.made.Truncate(0)
}

// maxMeasured bounds the entries that Size looks at.
const maxMeasured = 500_000

// Size adds up the disk space of the files in dir. complete is false if it could not see them all.
func Size(dir string) (size int64, complete bool) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return 0, errors.Is(err, fs.ErrNotExist)
	}
	defer root.Close()
	top, err := root.Open(".")
	if err != nil {
		return 0, false
	}
	defer top.Close()
	w := walk{top: int(top.Fd()), budget: maxMeasured}
	w.from(".", func(_ string, st *unix.Stat_t) bool {
		if st.Mode&unix.S_IFMT == unix.S_IFREG {
			size += min(st.Size, st.Blocks*512)
		}
		return true
	})
	return size, !w.incomplete
}
