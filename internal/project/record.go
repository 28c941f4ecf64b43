package project

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/atomicfile"
	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/internal/jsonio"
)

const formatVersion = 1

// record is what a person has allowed one project. The package comment describes the format.
type record struct {
	Version int                      `json:"version"`
	Project string                   `json:"project"`
	Grants  []cellrunner.StoredGrant `json:"grants"`
	Trusted *trusted                 `json:"trusted,omitempty"`
}

// trusted is a kern-kernel.toml as it was approved.
type trusted struct {
	SHA256 string                   `json:"sha256"`
	Text   string                   `json:"text"`
	Grants []cellrunner.StoredGrant `json:"grants"`
}

// readRecord returns an empty record if there is no file.
func readRecord(path string) (record, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return record{}, nil
	} else if err != nil {
		return record{}, err
	}
	var r record
	err = json.Unmarshal(data, &r)
	switch {
	case r.Version > formatVersion:
		return record{}, fmt.Errorf("%s was written by a newer kern-kernel; upgrade, or delete it and allow again", path)
	case err != nil || r.Version < 1:
		return record{}, fmt.Errorf("%s is damaged; mend it, or delete it and allow again", path)
	}
	return r, nil
}

func writeRecord(path string, r record) error {
	r.Version = formatVersion
	data, err := jsonio.Marshal(r, jsonio.Indent)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, append(data, '\n'), 0o600)
}

func (p *Project) recordPath() (string, error) { return grant.StorePath(p.root.Dir, ".json") }

func (p *Project) read() (record, error) {
	path, err := p.recordPath()
	if err != nil {
		return record{}, nil // a user with no data folder has allowed nothing
	}
	return readRecord(path)
}

// update changes the record under a lock, since kernels and terminals share it.
func (p *Project) update(change func(*record) error) error {
	path, err := p.recordPath()
	if err != nil {
		return err
	}
	lock, err := os.OpenFile(path+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("locking %s: %w", path, err)
	}
	r, err := readRecord(path)
	if err != nil {
		return err
	}
	if err := change(&r); err != nil {
		return err
	}
	r.Project = p.root.Dir
	return writeRecord(path, r)
}
