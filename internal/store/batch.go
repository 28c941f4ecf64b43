package store

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// batchesDir has a file for each Batch that has not ended.
const batchesDir = "batches"

// Batch is a set of new sandboxes that are filled in place, as boxes must know their folders' paths.
// If the server ends before the batch does, the next Open removes them all.
type Batch struct {
	store *Store
	path  string
}

type batchRecord struct {
	Version int       `json:"version"`
	Owner   string    `json:"owner"`
	Names   []string  `json:"names"`
	Created time.Time `json:"created"` // tells them from later sandboxes of the same names
}

// BeginBatch comes before the Create of each of these sandboxes, whose records must have that time.
func (s *Store) BeginBatch(owner string, names []string, created time.Time) (Batch, error) {
	if err := os.MkdirAll(s.path(batchesDir), 0o700); err != nil {
		return Batch{}, err
	}
	b := Batch{s, s.path(batchesDir, rand.Text()+".json")}
	return b, s.writeJSON(b.path, batchRecord{version, owner, names, created})
}

// End keeps those of the sandboxes that have not been deleted.
func (b Batch) End() error {
	if err := os.Remove(b.path); err != nil {
		return err
	}
	b.store.syncDir(filepath.Dir(b.path))
	return nil
}

// undoBatches moves the sandboxes of unfinished batches to pendingDir.
func (s *Store) undoBatches() error {
	left, err := os.ReadDir(s.path(batchesDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range left {
		err = errors.Join(err, s.undoBatch(s.path(batchesDir, entry.Name())))
	}
	return err
}

func (s *Store) undoBatch(path string) error {
	var batch batchRecord
	if filepath.Ext(path) == ".json" { // a draft has made nothing
		if err := readVersioned(path, &batch); err != nil {
			return err
		}
	}
	for _, name := range batch.Names {
		if key := (Key{batch.Owner, name}); s.load(key).Created.Equal(batch.Created) {
			if _, err := s.Delete(key); err != nil {
				return err
			}
		}
	}
	return Batch{s, path}.End()
}
