package hostfs

import (
	"crypto/rand"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/atomicfile"
	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
)

// cacheLife is how long an entry of the cache stays after it was made, once nothing holds it.
const cacheLife = 7 * 24 * time.Hour

// Stamp describes files so that the text changes when one of them does.
func Stamp(paths ...string) string {
	var text []byte
	for _, path := range paths {
		var st unix.Stat_t
		_ = unix.Stat(path, &st) // a missing file has zeros
		text = append(text, path...)
		for _, n := range []int64{int64(st.Ino), st.Size, st.Mtim.Nano(), st.Ctim.Nano()} {
			text = strconv.AppendInt(append(text, 0), n, 36)
		}
	}
	return string(text)
}

// CachePath returns where the cache keeps the thing of this kind that key describes.
func CachePath(kind, key string) (string, error) { return entryPath(hostdirs.Cache, kind, key) }

// MountedPath is CachePath for what a box mounts, and so must outlast a clearing of the user's cache.
func MountedPath(kind, key string) (string, error) { return entryPath(hostdirs.Mounted, kind, key) }

func entryPath(folder func() (string, error), kind, key string) (string, error) {
	dir, err := folder()
	if err != nil {
		return "", err
	}
	hash := fnv.New128a()
	_, _ = hash.Write([]byte(key))
	return filepath.Join(RealPath(dir), kind, fmt.Sprintf("%x", hash.Sum(nil))), nil
}

// Prune removes the old entries of a cache folder that no process holds.
func Prune(dir string) {
	for _, entry := range EntriesOf(dir, 0) {
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < cacheLife {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if f, err := os.Open(path); err == nil {
			if unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
				_ = os.RemoveAll(path)
			}
			f.Close()
		}
	}
}

// CacheFile returns a file for boxes to mount that holds data. It never replaces one, since a box that is
// starting may have identified it as a mount's source.
func CacheFile(kind, data string) (string, error) {
	path, err := MountedPath(kind, data)
	if err != nil || IsFile(path) {
		return path, err
	}
	temporary := path + "." + rand.Text()
	WriteCache(temporary, data)
	defer os.Remove(temporary)
	if err := os.Link(temporary, path); err != nil && !IsFile(path) {
		return path, os.Rename(temporary, path) // some file systems have no hard links
	}
	return path, nil
}

// WriteCache stores a file in one step. A cache that cannot be written only costs time.
func WriteCache(path, data string) {
	dir := filepath.Dir(path)
	_ = os.MkdirAll(dir, 0o700)
	Prune(dir)
	_ = atomicfile.Write(path, []byte(data), 0o600)
}

// EmptyFolder returns a folder for boxes to mount read-only in place of another.
func EmptyFolder() (string, error) {
	dir, err := MountedPath("empty", "")
	if err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o700)
}
