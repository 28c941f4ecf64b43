package cellrunner

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
)

// A box may have written either side of these copies, so no open waits for a FIFO, and none leaves its root.

func readDir(root *os.Root, dir string) ([]fs.DirEntry, error) {
	folder, err := root.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.ReadDir(-1)
}

// copyNew copies the files, folders and links at name, but not at except. It replaces nothing.
func copyNew(to, from *os.Root, name, except string) error {
	info, err := from.Lstat(name)
	switch {
	case err != nil || name == except:
	case info.IsDir():
		err = to.MkdirAll(name, 0o755)
		if err != nil {
			break
		}
		var entries []fs.DirEntry
		entries, err = readDir(from, name)
		for _, entry := range entries {
			if err := copyNew(to, from, path.Join(name, entry.Name()), except); err != nil {
				return err
			}
		}
	case info.Mode()&fs.ModeSymlink != 0:
		var target string
		target, err = from.Readlink(name)
		if err == nil {
			err = to.Symlink(target, name)
		}
	case info.Mode().IsRegular():
		err = copyNewFile(to, from, name, info)
	}
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func copyNewFile(to, from *os.Root, name string, info fs.FileInfo) error {
	source, err := from.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, io.LimitReader(source, info.Size()))
	// Python's bytecode is valid only while its source keeps its time.
	return errors.Join(err, copied.Close(), to.Chtimes(name, info.ModTime(), info.ModTime()))
}
