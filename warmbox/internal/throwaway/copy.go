package throwaway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/workspace"
)

// entrySize is what an entry takes in a layer, at the least.
const entrySize = 4096

var errTooLarge = errors.New("too large")

// walk visits what is in dir. It follows no link, and passes over what this user cannot read, as a cell could not either.
func walk(ctx context.Context, dir string, visit func(from *os.Root, name string, info fs.FileInfo) error) error {
	from, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer from.Close()
	var below func(folder string) error
	below = func(folder string) error {
		f, err := from.Open(folder + "/.")
		if err != nil {
			return unlessAbsent(err)
		}
		names, err := f.Readdirnames(0)
		f.Close()
		for _, name := range names {
			if err != nil || ctx.Err() != nil {
				break
			}
			name = folder + "/" + name
			var info fs.FileInfo
			info, err = from.Lstat(name)
			if err == nil {
				err = visit(from, name, info)
			}
			if err == nil && info.IsDir() {
				err = below(name)
			}
			err = unlessAbsent(err)
		}
		return errors.Join(err, ctx.Err())
	}
	return below(".")
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

// fits reports whether a copy of dir would take at most room bytes. It stops as soon as it knows that it would not.
func fits(ctx context.Context, dir string, room int64) bool {
	return walk(ctx, dir, func(_ *os.Root, name string, info fs.FileInfo) error {
		room -= entrySize
		if info.Mode().IsRegular() {
			room -= info.Size()
		}
		if room < 0 || len(name) > entrySize {
			return errTooLarge
		}
		return nil
	}) == nil
}

// copyTree copies the files, folders and links of dir into an empty folder.
func copyTree(ctx context.Context, dir, target string) error {
	to, err := os.OpenRoot(target)
	if err != nil {
		return err
	}
	defer to.Close()
	err = walk(ctx, dir, func(from *os.Root, name string, info fs.FileInfo) error {
		switch mode := info.Mode(); {
		case mode.IsDir():
			return to.Mkdir(name, mode.Perm()|0o700)
		case mode.IsRegular():
			return copyFile(from, to, name)
		case mode&fs.ModeSymlink != 0:
			destination, err := from.Readlink(name)
			if err != nil {
				return err
			}
			return to.Symlink(destination, name)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("cannot copy %s for an untrusted box: %w", dir, err)
	}
	return nil
}

func copyFile(from, to *os.Root, name string) error {
	source, info, err := workspace.OpenRegular(from, name)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return errors.Join(err, copied.Close(), to.Chtimes(name, time.Time{}, info.ModTime()))
}
