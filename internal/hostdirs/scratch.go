package hostdirs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// Scratch is a temporary folder. Its owner holds a lock on it, which the system drops when the owner
// dies, so a later start can tell an abandoned folder from one in use.
type Scratch struct {
	// Path is an empty folder for the owner to use.
	Path string

	*holding
	removed bool // under holdings.mu
}

// holding is the parent of one or more scratch folders. It is locked instead of them, as a box may be given one.
type holding struct {
	holder string
	// The rest is under holdings.mu.
	lock        *os.File
	users, made int
}

// maxLocks is how many holdings a process has before its scratch folders share them, to save descriptors.
const maxLocks = 64

var holdings = struct {
	mu     sync.Mutex
	count  int
	latest map[string]*holding // by the folder that has it, while it is in use
}{latest: map[string]*holding{}}

// BoxTemp is the name of the folder, in Temp or Mounted, that holds what NewBoxTemp makes.
const BoxTemp = "boxes"

const scratchName = "scratch"

// swept holds the folders of scratch folders that this process has cleared.
var swept sync.Map

// NewScratch makes a scratch folder called name. The first call in a process also removes the
// folders that dead processes left. Only folders made here are ever removed.
func NewScratch(name string) (*Scratch, error) {
	base, err := Temp()
	if err != nil {
		return nil, err
	}
	return newScratch(filepath.Join(base, scratchName), name)
}

// IsScratch reports whether a real path lies in a folder of NewScratch's.
func IsScratch(path string) bool {
	base, err := Temp()
	if err == nil {
		base, err = filepath.EvalSymlinks(base)
	}
	return err == nil && strings.HasPrefix(path, filepath.Join(base, scratchName)+"/")
}

// NewBoxTemp is NewScratch for a box's temporary files. The folder is on disk: where the system's
// temporary folder is in memory, it is in Mounted.
func NewBoxTemp() (*Scratch, error) {
	base, err := Temp()
	if err != nil || isInMemory(base) {
		base, err = Mounted()
	}
	if err != nil {
		return nil, err
	}
	return newScratch(filepath.Join(base, BoxTemp), "temp")
}

func newScratch(base, name string) (*Scratch, error) {
	if err := os.MkdirAll(base, 0o700); err != nil {
		return nil, err
	}
	if _, done := swept.LoadOrStore(base, true); !done {
		sweep(base)
	}
	if s := shareHolding(base, name); s != nil {
		if os.Mkdir(s.Path, 0o700) == nil {
			return s, nil
		}
		_ = s.Remove() // something has deleted the holding
	}

	// A sweep in another process must not see the folder between its creation and its lock.
	guard, err := lock(base, syscall.LOCK_SH)
	if err != nil {
		return nil, err
	}
	defer guard.Close()
	holder, err := os.MkdirTemp(base, "")
	if err != nil {
		return nil, err
	}
	held, err := lock(holder, syscall.LOCK_EX)
	if err != nil {
		return nil, errors.Join(err, os.Remove(holder))
	}
	s := &Scratch{Path: filepath.Join(holder, name), holding: &holding{holder: holder, lock: held, users: 1}}
	holdings.mu.Lock()
	holdings.count++
	holdings.latest[base] = s.holding
	holdings.mu.Unlock()
	if err := os.Mkdir(s.Path, 0o700); err != nil {
		return nil, errors.Join(err, s.Remove())
	}
	return s, nil
}

// shareHolding returns nil if the caller is to make a holding. No path is ever given out twice.
func shareHolding(base, name string) *Scratch {
	holdings.mu.Lock()
	defer holdings.mu.Unlock()
	h := holdings.latest[base]
	if h == nil || holdings.count < maxLocks {
		return nil
	}
	h.users++
	h.made++
	return &Scratch{Path: filepath.Join(h.holder, name+"-"+strconv.Itoa(h.made)), holding: h}
}

// Remake makes the folder again, at the same path, after something has deleted it. It must not be
// called along with Remove.
func (s *Scratch) Remake() error {
	if _, err := Temp(); err != nil { // another user may have taken its name since
		return err
	}
	base := filepath.Dir(s.holder)
	if err := os.MkdirAll(base, 0o700); err != nil {
		return err
	}
	guard, err := lock(base, syscall.LOCK_SH)
	if err != nil {
		return err
	}
	defer guard.Close()
	if os.Mkdir(s.holder, 0o700) == nil {
		held, err := lock(s.holder, syscall.LOCK_EX)
		if err != nil {
			return err
		}
		holdings.mu.Lock()
		s.lock.Close()
		s.lock = held
		holdings.mu.Unlock()
	}
	return os.MkdirAll(s.Path, 0o700)
}

// Remove deletes the folder and all that it holds.
func (s *Scratch) Remove() error {
	err := RemoveAll(s.Path) // first, so that no two callers remove the same files
	if !s.leave() {
		return err
	}
	defer s.lock.Close()
	return RemoveAll(s.holder)
}

// leave reports whether s was the last in its holding.
func (s *Scratch) leave() bool {
	holdings.mu.Lock()
	defer holdings.mu.Unlock()
	if s.removed {
		return false
	}
	s.removed = true
	s.users--
	if s.users > 0 {
		return false
	}
	holdings.count--
	if base := filepath.Dir(s.holder); holdings.latest[base] == s.holding {
		delete(holdings.latest, base)
	}
	return true
}

func isInMemory(dir string) bool {
	const tmpfs, ramfs = 0x01021994, 0x858458f6
	var fs syscall.Statfs_t
	return syscall.Statfs(dir, &fs) == nil && (fs.Type == tmpfs || fs.Type == ramfs)
}

func sweep(base string) {
	guard, err := lock(base, syscall.LOCK_EX)
	if err != nil {
		return
	}
	names, _ := guard.Readdirnames(0)
	var abandoned []holding
	for _, name := range names {
		holder := filepath.Join(base, name)
		if held, err := lock(holder, syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			abandoned = append(abandoned, holding{holder: holder, lock: held})
		}
	}
	guard.Close()
	for _, h := range abandoned {
		_ = RemoveAll(h.holder) // the next start tries again
		h.lock.Close()
	}
}

func lock(dir string, how int) (*os.File, error) {
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(f.Fd()), how)
	}
	if err != nil {
		f.Close()
		return nil, &fs.PathError{Op: "lock", Path: dir, Err: err}
	}
	return f, nil
}
