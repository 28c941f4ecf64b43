package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/internal/names"
)

const (
	recordFile  = "sandbox.json"
	startedFile = "started"
	filesDir    = "files"
)

// Key names a sandbox. Both parts must follow the rule of package names.
type Key struct{ Owner, Name string }

// Record is what is kept of a sandbox besides its files.
type Record struct {
	Created  time.Time       `json:"created"`
	Settings json.RawMessage `json:"settings"`
	// PortKey is the secret from which the URLs of its ports follow.
	PortKey string `json:"port_key,omitempty"`
	// Parent names the sandbox that it was forked from, which may be gone.
	Parent string `json:"parent,omitempty"`
}

type versionedRecord struct {
	Version int `json:"version"`
	Record
}

// Entry is a sandbox as Load finds it.
type Entry struct {
	Key
	Record
	// Started is the time of the last MarkStarted, or zero.
	Started time.Time
	// Damage says why the record cannot be read. It quotes nothing from it, and names no folder.
	Damage error
	// Moved is what Decide was given, or zero.
	Moved clusterapi.Move
}

func (s *Store) dirOf(key Key) string { return s.path(sandboxesDir, key.Owner, key.Name) }

// Files returns the folder of a sandbox's files. It is the only part of the store that its boxes may have.
func (s *Store) Files(key Key) string { return filepath.Join(s.dirOf(key), filesDir) }

// Load calls found for each sandbox. It passes over what has no valid name or is no folder.
func (s *Store) Load(found func(Entry)) error {
	owners, err := folders(s.path(sandboxesDir))
	if err != nil {
		return err
	}
	for _, owner := range owners {
		sandboxes, err := folders(s.path(sandboxesDir, owner))
		if err != nil {
			return err
		}
		for _, name := range sandboxes {
			found(s.load(Key{owner, name}))
		}
	}
	return nil
}

func folders(dir string) (found []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() && names.Valid(entry.Name()) {
			found = append(found, entry.Name())
		}
	}
	return found, err
}

func (s *Store) load(key Key) Entry {
	entry := Entry{Key: key}
	if info, err := os.Stat(filepath.Join(s.dirOf(key), startedFile)); err == nil {
		entry.Started = info.ModTime()
	}
	if readVersioned(filepath.Join(s.dirOf(key), moveFile), &entry.Moved) != nil {
		entry.Damage = fmt.Errorf("%s cannot be read, and it may have moved to another worker", moveFile)
		return entry
	}
	text, err := os.ReadFile(filepath.Join(s.dirOf(key), recordFile))
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		entry.Damage = fmt.Errorf("%s cannot be read: %w", recordFile, failed.Err)
		return entry
	}
	entry.Record, entry.Damage = parseRecord(text)
	if info, err := os.Lstat(s.Files(key)); entry.Damage == nil && (err != nil || !info.IsDir()) {
		entry.Damage = fmt.Errorf("its folder %q is missing", filesDir)
	}
	return entry
}

func parseRecord(text []byte) (Record, error) {
	var found versionedRecord
	err := json.Unmarshal(text, &found)
	switch {
	case found.Version > version:
		return Record{}, fmt.Errorf("%s has format %d, and this program knows %d", recordFile, found.Version, version)
	case err != nil || found.Version < 1 || len(found.Settings) == 0 || found.Settings[0] != '{':
		return Record{}, fmt.Errorf("%s is not a whole record", recordFile)
	}
	return found.Record, nil
}

// Create adds a sandbox that has no files.
func (s *Store) Create(key Key, record Record) error {
	draft, dir := s.newPending(), s.dirOf(key)
	defer os.RemoveAll(draft)
	if err := errors.Join(os.MkdirAll(filepath.Join(draft, filesDir), 0o700), os.MkdirAll(filepath.Dir(dir), 0o700)); err != nil {
		return err
	}
	if err := s.writeJSON(filepath.Join(draft, recordFile), versionedRecord{version, record}); err != nil {
		return err
	}
	if err := os.Rename(draft, dir); err != nil {
		return err
	}
	s.syncDir(filepath.Dir(dir))
	return nil
}

// Replace gives a sandbox another record, which also mends a damaged one.
func (s *Store) Replace(key Key, record Record) error {
	if err := os.MkdirAll(s.Files(key), 0o700); err != nil {
		return err
	}
	return s.writeJSON(filepath.Join(s.dirOf(key), recordFile), versionedRecord{version, record})
}

// MarkStarted records that a sandbox has had a kernel, and when that was last used.
func (s *Store) MarkStarted(key Key, used time.Time) error {
	path := filepath.Join(s.dirOf(key), startedFile)
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	return os.Chtimes(path, used, used)
}

// Delete takes a sandbox out of the store. erase then removes its files, which may take long. If that
// fails or is never called, the next Open removes them.
func (s *Store) Delete(key Key) (erase func() error, err error) {
	gone := s.newPending()
	if err := os.Rename(s.dirOf(key), gone); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	s.syncDir(filepath.Dir(s.dirOf(key)))
	return func() error { return hostdirs.RemoveAll(gone) }, nil
}
