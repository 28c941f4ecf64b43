package zmqkernel

import (
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/usage"
)

// watchLauncher returns a channel that is closed when the process with the id in text has ended. Nothing
// else ends a kernel whose launcher has crashed. With no id, as for a kernel that is meant to outlive
// its launcher, the channel is never closed.
func watchLauncher(text string) (<-chan struct{}, error) {
	if text == "" {
		return nil, nil
	}
	pid, err := strconv.ParseInt(text, 10, 32)
	if err != nil || pid < 0 {
		return nil, usage.Errorf("JPY_PARENT_PID is %q; set it to the launcher's process id, or unset it", text)
	}
	if pid == 0 {
		return nil, nil
	}
	hasEnded := func() bool { return unix.Kill(int(pid), 0) == unix.ESRCH }
	if hasEnded() {
		return nil, fmt.Errorf("the launcher (JPY_PARENT_PID=%d) has ended; unset that variable to run without one", pid)
	}
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		if awaitExit(int(pid)) == nil {
			return
		}
		for !hasEnded() { // before Linux 5.3, or under a filter that refuses pidfd_open
			time.Sleep(time.Second)
		}
	}()
	return gone, nil
}

func awaitExit(pid int) error {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1); err != unix.EINTR {
			return err
		}
	}
}
