package hostfs

import (
	"errors"
	"runtime"

	"golang.org/x/sys/unix"
)

// WithoutCapabilities calls do with no more rights over files than a box has.
func WithoutCapabilities(do func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	none := held
	none[0].Effective, none[1].Effective = 0, 0
	if err := unix.Capset(&header, &none[0]); err != nil {
		return err
	}
	return errors.Join(do(), unix.Capset(&header, &held[0]))
}
