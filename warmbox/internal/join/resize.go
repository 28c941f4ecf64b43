package join

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Resize gives each of folders, which are the tops of file systems in the box's memory, a size in
// bytes. One that holds more than that already stays as it is.
func (b *Box) Resize(ctx context.Context, folders []int, size int64) error {
	return b.enter(ctx, "mnt", func(h *helper, namespace int) error {
		if _, err := h.call(unix.SYS_SETNS, namespace, unix.CLONE_NEWNS); err != nil {
			return fmt.Errorf("cannot join the box's mounts: %w", err)
		}
		for _, folder := range folders {
			if err := resize(h, folder, size); err != nil {
				return fmt.Errorf("cannot resize a folder in the box's memory: %w", err)
			}
		}
		return nil
	})
}

func resize(h *helper, folder int, size int64) error {
	settings, err := h.call(unix.SYS_FSPICK, folder, "", unix.FSPICK_EMPTY_PATH|unix.FSPICK_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(settings)
	for name, value := range map[string]int64{"size": size, "nr_inodes": reaper.InodesFor(size)} {
		if _, err := h.call(unix.SYS_FSCONFIG, settings, unix.FSCONFIG_SET_STRING, name, strconv.FormatInt(value, 10)); err != nil {
			return err
		}
	}
	_, err = h.call(unix.SYS_FSCONFIG, settings, unix.FSCONFIG_CMD_RECONFIGURE)
	if errors.Is(err, unix.EINVAL) { // it is too full
		return nil
	}
	return err
}
