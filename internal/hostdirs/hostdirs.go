// Package hostdirs names the folders that kern-kernel keeps on the host: a cache, lasting data, and
// scratch space that is cleared even after a crash.
package hostdirs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

const appName = "kern-kernel"

// Cache returns the folder for files that can be made again, creating it if needed. A user with no
// writable home gets one beside the scratch folders.
func Cache() (string, error) {
	if base, err := os.UserCacheDir(); err == nil {
		if dir := filepath.Join(base, appName); makePrivate(dir) == nil {
			return dir, nil
		}
	}
	base, err := Temp()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(base, "cache")
	return dir, makePrivate(dir)
}

// Data returns the folder for what a user would miss, creating it if needed.
func Data() (string, error) {
	base := os.Getenv("XDG_DATA_HOME")
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("no data folder: set HOME or XDG_DATA_HOME: %w", err)
		}
		base = filepath.Join(home, ".local", "share")
	}
	dir := filepath.Join(base, appName)
	return dir, os.MkdirAll(dir, 0o700)
}

// Mounted returns the folder for files that can be made again, but that running boxes have mounted. It is
// apart from the cache, which users clear at any time, unless there is no data folder.
func Mounted() (string, error) {
	const writable = 2 // for access(2)
	if data, err := Data(); err == nil {
		if dir := filepath.Join(data, "mounted"); makePrivate(dir) == nil && syscall.Access(dir, writable) == nil {
			return dir, nil
		}
	}
	return Cache()
}

// Temp returns this user's folder under the system's temporary folder, creating it if needed.
func Temp() (string, error) {
	dir, err := filepath.Abs(filepath.Join(os.TempDir(), fmt.Sprintf("%s-%d", appName, os.Geteuid())))
	if err == nil {
		err = makePrivate(dir)
	}
	if err != nil {
		return "", fmt.Errorf("no temporary folder: %w; set TMPDIR to a folder that you can write", err)
	}
	return dir, nil
}

// makePrivate creates dir, and refuses one that another user could have planted or can write.
func makePrivate(dir string) error {
	info, err := os.Lstat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(dir, 0o700)
		if err == nil {
			info, err = os.Lstat(dir)
		}
	}
	if err != nil {
		return err
	}
	owner, ok := info.Sys().(*syscall.Stat_t)
	if !ok || !info.IsDir() || int(owner.Uid) != os.Geteuid() || info.Mode().Perm()&0o022 != 0 {
		return fmt.Errorf("%s is not a folder that only this user can write", dir)
	}
	return nil
}
