package engine

import (
	"cmp"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Spawn asks the reaper for one more program, and returns the host's ends of its stdin, stdout and
// stderr, which are non-blocking. With duplex, stdin is a socket. Receive gives the answer.
func (c *Child) Spawn(request *reaper.Spawn, duplex bool) ([]int, error) {
	var d descriptors
	if duplex {
		d.socket()
	} else {
		var ends [2]int
		err := unix.Pipe2(ends[:], unix.O_CLOEXEC)
		d.keep([2]int{ends[1], ends[0]}, err)
	}
	d.pipe()
	d.pipe()
	defer reaper.CloseAll(d.theirs)
	err := d.failure()
	if err == nil {
		err = c.sendWith(request, d.theirs)
	}
	if err != nil {
		reaper.CloseAll(d.ours)
		return nil, err
	}
	return d.ours, nil
}

// sendWith gives the reaper a request with descriptors.
func (c *Child) sendWith(request reaper.Request, files []int) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	raw, err := c.socket.SyscallConn()
	if err != nil {
		return err
	}
	message := reaper.EncodeRequest(request)
	var rights []byte
	if len(files) > 0 {
		rights = unix.UnixRights(files...)
	}
	var n int
	var callErr error
	err = raw.Write(func(fd uintptr) bool {
		n, callErr = unix.SendmsgN(int(fd), message, rights, nil, unix.MSG_NOSIGNAL)
		return !errors.Is(callErr, unix.EAGAIN)
	})
	err = cmp.Or(err, callErr)
	if err == nil && n < len(message) {
		_, err = c.socket.Write(message[n:])
	}
	return err
}
