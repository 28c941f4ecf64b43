package plan

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

const fontListDir = ".cache/matplotlib"

// FontList carries matplotlib's list of fonts from one box's HOME to the next, which would
// otherwise open every font again before its first plot. A cell may have written the list, so it
// goes only to boxes on the same workspace, which that cell could reach anyway.
type FontList struct {
	mu     sync.Mutex
	loaded bool
	cached string // where it lasts; empty for a temporary workspace
	name   string
	data   string
}

func isFontList(name string) bool {
	matched, _ := filepath.Match("fontlist-v*.json", name)
	return matched && parse.IsToken(name, ".-")
}

// Seeds returns the list for a new box to start with, unless it would take much of its memory.
func (f *FontList) Seeds(workspace, image string, memory int64) []reaper.Seed {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.loaded {
		f.loaded = true
		if temp, err := hostdirs.Temp(); err == nil && !hostfs.Within(workspace, hostfs.RealPath(temp)) {
			f.cached, _ = hostfs.CachePath("fonts", workspace+"\x00"+image+hostfs.Stamp("/usr/share/fonts", "/usr/local/share/fonts", "/var/cache/fontconfig"))
			f.name, f.data, _ = strings.Cut(hostfs.ReadSmall(f.cached), "\n")
		}
	}
	if !isFontList(f.name) || int64(len(f.data)) > memory/32 {
		return nil
	}
	return []reaper.Seed{{Path: filepath.Join(reaper.HomeDir, fontListDir, f.name), Data: f.data}}
}

// Collect looks in the HOME of a box whose processes have all gone.
func (f *FontList) Collect(home int) {
	dir := openBeneath(home, fontListDir, unix.O_DIRECTORY)
	if dir == nil {
		return
	}
	defer dir.Close()
	entries, _ := dir.ReadDir(16)
	for _, entry := range entries { // the newest comes first
		if !entry.Type().IsRegular() || !isFontList(entry.Name()) {
			continue
		}
		if file := openBeneath(int(dir.Fd()), entry.Name(), unix.O_NONBLOCK); file != nil {
			data, _ := io.ReadAll(io.LimitReader(file, hostfs.MaxSmallFile/2))
			file.Close()
			f.keep(entry.Name(), data)
		}
		return
	}
}

func (f *FontList) keep(name string, data []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if name == f.name && string(data) == f.data || !json.Valid(data) {
		return
	}
	f.name, f.data = name, string(data)
	if f.cached != "" {
		hostfs.WriteCache(f.cached, f.name+"\n"+f.data)
	}
}

func openBeneath(dir int, name string, flags uint64) *os.File {
	fd, err := unix.Openat2(dir, name, &unix.OpenHow{
		Flags: unix.O_RDONLY | unix.O_CLOEXEC | flags, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV,
	})
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(fd), name)
}
