package quickcall

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestConnBehavesAsTheOneThatItWraps(t *testing.T) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	var ends [2]net.Conn
	for i, fd := range pair {
		file := os.NewFile(uintptr(fd), "")
		conn, err := net.FileConn(file)
		if err := errors.Join(err, file.Close()); err != nil {
			t.Fatal(err)
		}
		ends[i] = Conn(conn)
	}
	_ = ends[0].SetReadDeadline(time.Now())
	if _, err := ends[0].Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a read past its deadline gave %v", err)
	}
	sent := bytes.Repeat([]byte("more than a socket holds "), 100_000)
	go func() {
		_, _ = ends[0].Write(sent)
		ends[0].Close()
	}()
	if got, err := io.ReadAll(ends[1]); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("%d of %d bytes came: %v", len(got), len(sent), err)
	}
	if _, err := ends[1].Write(sent); !errors.Is(err, unix.EPIPE) {
		t.Errorf("a write to a peer that has gone gave %v", err)
	}
	ends[1].Close()
	if _, err := ends[1].Read(sent); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a read after Close gave %v", err)
	}
}

func TestOnlyAKnownLocalDiskIsQuick(t *testing.T) {
	if DiskAt("/proc/self").isLocal || DiskAt(filepath.Join(t.TempDir(), "missing")).isLocal || DiskOf(-1).isLocal {
		t.Error("an unknown file system was taken to be local")
	}
}

func TestBothWaysOfLookingAgree(t *testing.T) {
	dir := t.TempDir()
	var want unix.Stat_t
	if err := errors.Join(unix.Stat(dir, &want), os.Symlink(".", filepath.Join(dir, "link"))); err != nil {
		t.Fatal(err)
	}
	for _, disk := range []Disk{{}, {isLocal: true}} {
		fd, err := disk.Locate(unix.AT_FDCWD, dir, 0)
		var file unix.Statx_t
		var system unix.Statfs_t
		err = errors.Join(err, disk.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_INO, &file), disk.Fstatfs(fd, &system))
		if err != nil || file.Ino != want.Ino || system.Type == 0 {
			t.Errorf("%+v: %v, %+v", disk, err, file)
		}
		if _, err := disk.Locate(fd, "link", unix.RESOLVE_NO_SYMLINKS); !errors.Is(err, unix.ELOOP) {
			t.Errorf("%+v followed a link: %v", disk, err)
		}
		disk.Release(fd)
	}
}

// A box that floods its pipe must not keep the only thread from a deadline. The wait for another process
// puts the runtime's monitor to sleep, for a minute if nothing wakes it.
func TestEndlessQuickCallsLetATimerRun(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	child := exec.Command("sleep", "0.2")
	child.Stdout = writer
	startErr := child.Start()
	raw, err := reader.SyscallConn()
	if err := errors.Join(startErr, err, writer.Close()); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = child.Wait() }()
	_ = raw.Read(func(fd uintptr) bool {
		_, err := Read(int(fd), make([]byte, 1))
		return err == nil
	})
	var fired atomic.Bool
	time.AfterFunc(time.Millisecond, func() { fired.Store(true) })
	for start := time.Now(); !fired.Load(); {
		_, _ = Read(-1, nil)
		if time.Since(start) > 20*time.Second {
			t.Fatal("the timer never ran")
		}
	}
}
