package supply

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
)

// lockSetup keeps two sandboxes from installing into one workspace at once. The lock file is outside
// the workspace, where no box can hold it, and is removed with the lock.
func lockSetup(ctx context.Context, workspace string, onWait func()) (unlock func(), err error) {
	dir, err := hostdirs.Temp()
	if err != nil {
		return nil, err
	}
	if resolved, err := filepath.EvalSymlinks(workspace); err == nil {
		workspace = resolved
	}
	name := filepath.Join(dir, fmt.Sprintf("setup-%x.lock", sha256.Sum256([]byte(workspace))))
	for {
		f, err := tryLock(name)
		if err == nil {
			return func() {
				_ = os.Remove(name) // one that stays is only used again
				f.Close()
			}, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("locking this workspace for its set-up: %w", err)
		}
		onWait()
		select { // a blocking flock could not be cancelled
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// tryLock fails with EWOULDBLOCK if another holds the lock, or has just removed its file.
func tryLock(name string) (*os.File, error) {
	f, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil && !isAt(f, name) {
		err = syscall.EWOULDBLOCK
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func isAt(f *os.File, name string) bool {
	opened, err := f.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(name)
	return err == nil && os.SameFile(opened, named)
}
