// Package store keeps a server's sandboxes in a folder, in the format that docs/sandboxes.md gives.
// Each change is one rename, so a process that is killed at any moment leaves all of it or none.
package store

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/internal/jsonio"
)

const (
	version = 1

	versionFile  = "kern-kernel-state.json"
	lockFile     = "kern-kernel-state.lock"
	sandboxesDir = "sandboxes"
	pendingDir   = "pending" // what is being made or removed
	setupDir     = "setup"

	// lockWait outlasts a killed server's children, which hold its lock between fork and exec.
	lockWait = time.Second
)

// Store is safe for concurrent use, but the calls that change one sandbox must not overlap.
type Store struct {
	dir      string
	scratch  *hostdirs.Scratch // nil for a store that lasts
	lock     *os.File
	clearing sync.WaitGroup
}

// Open opens the folder, and makes it if it is missing. For "" it makes one that Close removes.
func Open(dir string) (*Store, error) {
	s := &Store{}
	var err error
	if dir == "" {
		s.scratch, err = hostdirs.NewScratch("state")
		if err != nil {
			return nil, err
		}
		dir = s.scratch.Path
	}
	if err := s.open(dir); err != nil {
		return nil, errors.Join(fmt.Errorf("%s cannot be the state folder: %w", dir, err), s.Close())
	}
	return s, nil
}

func (s *Store) open(dir string) (err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	dir, err = filepath.Abs(dir)
	if err != nil {
		return err
	}
	s.dir, err = filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	if err := s.takeLock(); err != nil {
		return err
	}
	if err := s.checkVersion(); err != nil {
		return err
	}
	for _, name := range []string{sandboxesDir, pendingDir, setupDir} {
		if err := os.MkdirAll(s.path(name), 0o700); err != nil {
			return err
		}
	}
	if err := s.undoBatches(); err != nil {
		return err
	}
	left, err := os.ReadDir(s.path(pendingDir))
	s.clearing.Go(func() {
		for _, entry := range left {
			_ = hostdirs.RemoveAll(s.path(pendingDir, entry.Name())) // the next start tries again
		}
	})
	return err
}

func (s *Store) takeLock() (err error) {
	s.lock, err = os.OpenFile(s.path(lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(lockWait); ; time.Sleep(20 * time.Millisecond) {
		err := syscall.Flock(int(s.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) && !errors.Is(err, syscall.EINTR) {
			return err
		}
		if time.Now().After(deadline) {
			return errors.New("another server is using it; stop that one, or give each a folder of its own")
		}
	}
}

func (s *Store) checkVersion() error {
	var found struct {
		Version int `json:"version"`
	}
	text, err := os.ReadFile(s.path(versionFile))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		for _, name := range []string{sandboxesDir, pendingDir, setupDir} {
			if _, err := os.Lstat(s.path(name)); err == nil {
				return fmt.Errorf(`it has %q but no %s; choose an empty folder or, if it is a server's, write {"version": %d} to that file`,
					name, versionFile, version)
			}
		}
		found.Version = version
		return s.writeJSON(s.path(versionFile), found)
	case err != nil:
		return err
	case json.Unmarshal(text, &found) != nil || found.Version < 1:
		return fmt.Errorf(`its %s is damaged; write {"version": %d} to that file`, versionFile, version)
	case found.Version > version:
		return fmt.Errorf("it has format %d, and this program knows %d; use a newer kern-kernel", found.Version, version)
	}
	return nil
}

// Dir returns the folder's real path.
func (s *Store) Dir() string { return s.dir }

// Lasts reports whether the folder outlives Close.
func (s *Store) Lasts() bool { return s.scratch == nil }

// SetupDir returns the folder for what the server's set-up command makes.
func (s *Store) SetupDir() string { return s.path(setupDir) }

// Close lets another server have the folder.
func (s *Store) Close() error {
	s.clearing.Wait()
	if s.lock != nil {
		s.lock.Close()
	}
	if s.scratch != nil {
		return s.scratch.Remove()
	}
	return nil
}

func (s *Store) path(parts ...string) string { return filepath.Join(s.dir, filepath.Join(parts...)) }

func (s *Store) newPending() string { return s.path(pendingDir, rand.Text()) }

func (s *Store) writeJSON(path string, value any) error {
	draft := path + ".new"
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(jsonio.WriteLine(file, value, jsonio.Indent), s.sync(file), file.Close()); err != nil {
		return errors.Join(err, os.Remove(draft))
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	s.syncDir(filepath.Dir(path))
	return nil
}

func (s *Store) sync(file *os.File) error {
	if !s.Lasts() {
		return nil
	}
	return file.Sync()
}

// syncDir follows a rename, which stands whether or not the file system can do this.
func (s *Store) syncDir(dir string) {
	if file, err := os.Open(dir); err == nil {
		_ = s.sync(file)
		file.Close()
	}
}
