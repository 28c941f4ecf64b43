package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
)

// This file has what a worker of a router keeps: who it is, and its sandboxes' moves.

const (
	workerFile  = "worker.json"
	leftDir     = "left"     // the last move away from here of each name, by place
	incomingDir = "incoming" // copies that are no sandboxes yet
	moveFile    = "move.json"
	copyDir     = "sandbox"
)

// Worker is the folder's identity.
type Worker struct {
	Version int               `json:"version"`
	ID      string            `json:"id"`
	Peers   []clusterapi.Peer `json:"peers,omitzero"`
}

type versionedMove struct {
	Version int `json:"version"`
	clusterapi.Move
}

// readVersioned leaves value alone if there is no file.
func readVersioned(path string, value any) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var found struct{ Version int }
	if json.Unmarshal(text, &found) != nil || found.Version != version || json.Unmarshal(text, value) != nil {
		return fmt.Errorf("%s is damaged, or is from a newer kern-kernel", path)
	}
	return nil
}

// Worker returns the zero Worker until SetWorker has been called.
func (s *Store) Worker() (w Worker, err error) {
	err = readVersioned(s.path(workerFile), &w)
	return w, err
}

// SetWorker must not overlap with itself.
func (s *Store) SetWorker(w Worker) error {
	w.Version = version
	return s.writeJSON(s.path(workerFile), w)
}

// Export writes a stopped sandbox's folder, for Import.
func (s *Store) Export(key Key, to io.Writer) error { return pack(s.dirOf(key), to) }

// Import keeps a copy aside, and returns once it is on disk. move.Copy must follow the rule of package names.
func (s *Store) Import(move clusterapi.Move, from io.Reader) error {
	draft := s.newPending()
	defer func() { _ = hostdirs.RemoveAll(draft) }() // the next start tries again
	if err := errors.Join(os.MkdirAll(filepath.Join(draft, copyDir), 0o700), os.MkdirAll(s.path(incomingDir), 0o700)); err != nil {
		return err
	}
	if err := unpack(filepath.Join(draft, copyDir), from); err != nil {
		return err
	}
	if err := s.writeJSON(filepath.Join(draft, moveFile), versionedMove{version, move}); err != nil {
		return err
	}
	if err := unix.Syncfs(int(s.lock.Fd())); err != nil {
		return err
	}
	if err := os.Rename(draft, s.path(incomingDir, move.Copy)); err != nil {
		return err
	}
	s.syncDir(s.path(incomingDir))
	return nil
}

// Incoming lists the copies that are aside.
func (s *Store) Incoming() (moves []clusterapi.Move, err error) {
	copies, err := folders(s.path(incomingDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, name := range copies {
		var move clusterapi.Move
		err = errors.Join(err, readVersioned(s.path(incomingDir, name, moveFile), &move))
		if move.Copy == name {
			moves = append(moves, move)
		}
	}
	return moves, err
}

// HasCopy reports whether Accept has yet to be called for a copy that is aside.
func (s *Store) HasCopy(move clusterapi.Move) (bool, error) {
	_, err := os.Lstat(s.path(incomingDir, move.Copy, copyDir))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Accept makes a copy the sandbox of its key, which must have none. Discard comes next.
func (s *Store) Accept(move clusterapi.Move) (Entry, error) {
	key := Key(move.Key)
	if err := os.MkdirAll(filepath.Dir(s.dirOf(key)), 0o700); err != nil {
		return Entry{}, err
	}
	if err := os.Rename(s.path(incomingDir, move.Copy, copyDir), s.dirOf(key)); err != nil {
		return Entry{}, err
	}
	s.syncDir(filepath.Dir(s.dirOf(key)))
	s.syncDir(s.path(sandboxesDir))
	return s.load(key), nil
}

// Discard removes what is left of a copy.
func (s *Store) Discard(move clusterapi.Move) error {
	gone := s.newPending()
	if err := os.Rename(s.path(incomingDir, move.Copy), gone); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return hostdirs.RemoveAll(gone)
}

// Decide records that a sandbox lives on in that copy. From then on, Load gives it with Entry.Moved.
func (s *Store) Decide(move clusterapi.Move) error {
	return s.writeJSON(filepath.Join(s.dirOf(Key(move.Key)), moveFile), versionedMove{version, move})
}

// MarkLeft comes before the Delete of a sandbox that has moved.
func (s *Store) MarkLeft(move clusterapi.Move) error {
	if err := os.MkdirAll(s.path(leftDir), 0o700); err != nil {
		return err
	}
	return s.writeJSON(s.path(leftDir, move.Key.Place()), versionedMove{version, move})
}

// Left returns the last move that MarkLeft was given for a place, or the zero Move.
func (s *Store) Left(place string) (move clusterapi.Move, err error) {
	err = readVersioned(s.path(leftDir, place), &move)
	return move, err
}
