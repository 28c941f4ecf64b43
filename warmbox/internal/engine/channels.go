package engine

import (
	"cmp"
	"fmt"

	"golang.org/x/sys/unix"
)

// descriptors collects the two ends of channels, so that one check covers all and none leaks.
type descriptors struct {
	ours, theirs []int
	err          error
}

func (d *descriptors) keep(ends [2]int, err error) (ours, theirs int) {
	if err != nil {
		d.err = cmp.Or(d.err, err)
		return -1, -1
	}
	d.ours, d.theirs = append(d.ours, ends[0]), append(d.theirs, ends[1])
	d.err = cmp.Or(d.err, unix.SetNonblock(ends[0], true))
	return ends[0], ends[1]
}

func (d *descriptors) pipe() (ours, theirs int) {
	var ends [2]int
	err := unix.Pipe2(ends[:], unix.O_CLOEXEC)
	return d.keep(ends, err)
}

func (d *descriptors) socket() (ours, theirs int) {
	return d.keep(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
}

func (d *descriptors) failure() error {
	if d.err == nil {
		return nil
	}
	return fmt.Errorf("cannot make the box's channels (see `ulimit -n`): %w", d.err)
}
