package store

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// This file copies a sandbox's folder from one worker to another. Unlike a snapshot it has no limits,
// and keeps hard links, holes, pipes and modes. Only sockets, which lead nowhere once their box has
// ended, are left out. The form is tar, in which a file is followed by its stretches of data, a folder
// comes again after its content, and the top folder's second entry marks the end.

const (
	offsetRecord = "KERNKERNEL.offset" // marks a stretch of data
	sizeRecord   = "KERNKERNEL.size"   // marks a file
	closeRecord  = "KERNKERNEL.close"  // marks a folder's second entry
	formatRecord = "KERNKERNEL.version"
)

type packer struct {
	root    *os.Root
	archive *tar.Writer
	linked  map[uint64]string // the first name of each file that has several, by inode
}

// pack must be the only user of dir.
func pack(dir string, to io.Writer) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	buffered := bufio.NewWriterSize(to, 64<<10)
	p := packer{root, tar.NewWriter(buffered), map[uint64]string{}}
	if err := p.add("."); err != nil {
		return err
	}
	return errors.Join(p.archive.Close(), buffered.Flush())
}

func (p *packer) add(name string) error {
	info, err := p.root.Lstat(name)
	if err != nil {
		return err
	}
	stat := info.Sys().(*syscall.Stat_t)
	header := &tar.Header{Name: name, Mode: int64(stat.Mode & 0o1777), ModTime: info.ModTime(), Format: tar.FormatPAX}
	switch first, seen := p.linked[stat.Ino]; {
	case info.Mode()&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = p.root.Readlink(name)
	case info.Mode()&fs.ModeNamedPipe != 0:
		header.Typeflag = tar.TypeFifo
	case info.IsDir():
		return p.opened(name, info, 0o500, func(folder *os.File) error { return p.addFolder(header, folder) })
	case !info.Mode().IsRegular():
		return nil
	case seen:
		header.Typeflag, header.Linkname = tar.TypeLink, first
	default:
		if stat.Nlink > 1 {
			p.linked[stat.Ino] = name
		}
		return p.opened(name, info, 0o400, func(file *os.File) error { return p.addFile(header, file, info.Size()) })
	}
	if err != nil {
		return err
	}
	return p.archive.WriteHeader(header)
}

// opened gives the owner the permissions that are needed, for as long as use takes.
func (p *packer) opened(name string, info fs.FileInfo, needed fs.FileMode, use func(*os.File) error) (err error) {
	if info.Mode()&needed != needed {
		if err := p.root.Chmod(name, info.Mode()|needed); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, p.root.Chmod(name, info.Mode())) }()
	}
	file, err := p.root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(file)
}

func (p *packer) addFolder(header *tar.Header, folder *os.File) error {
	children, err := folder.Readdirnames(0)
	folder.Close() // or a deep tree would use up the descriptors
	header.Typeflag = tar.TypeDir
	if header.Name == "." {
		header.PAXRecords = map[string]string{formatRecord: strconv.Itoa(version)}
	}
	if err := errors.Join(err, p.archive.WriteHeader(header)); err != nil {
		return err
	}
	slices.Sort(children)
	for _, child := range children {
		if err := p.add(path.Join(header.Name, child)); err != nil {
			return err
		}
	}
	header.PAXRecords = map[string]string{closeRecord: "1"}
	return p.archive.WriteHeader(header)
}

func (p *packer) addFile(header *tar.Header, file *os.File, size int64) error {
	header.Typeflag, header.PAXRecords = tar.TypeReg, map[string]string{sizeRecord: strconv.FormatInt(size, 10)}
	if err := p.archive.WriteHeader(header); err != nil {
		return err
	}
	for end := int64(0); end < size; {
		start, err := file.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) { // the rest is a hole
			break
		} else if err != nil {
			return err
		}
		end, err = file.Seek(start, unix.SEEK_HOLE)
		if err != nil {
			return err
		}
		header.Size, header.PAXRecords = end-start, map[string]string{offsetRecord: strconv.FormatInt(start, 10)}
		if err := p.archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(p.archive, io.NewSectionReader(file, start, end-start)); err != nil {
			return err
		}
	}
	return nil
}

type unpacker struct {
	root   *os.Root
	file   *os.File // the last one, while more of its data may come
	header *tar.Header
}

// unpack fills an empty folder, and writes nothing outside it. It fails unless the archive is whole.
func unpack(dir string, from io.Reader) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	u, archive := unpacker{root: root}, tar.NewReader(bufio.NewReaderSize(from, 64<<10))
	defer func() { u.file.Close() }()
	for first := true; ; first = false {
		header, err := archive.Next()
		switch {
		case err != nil:
			return fmt.Errorf("the sandbox did not arrive whole: %w", err)
		case first && header.PAXRecords[formatRecord] != strconv.Itoa(version):
			return errors.New("the sandbox was packed by a kern-kernel that this one does not know; update it")
		case first:
			continue
		}
		if err := u.add(header, archive); err != nil {
			return err
		}
		if header.PAXRecords[closeRecord] != "" && path.Clean(header.Name) == "." {
			return nil
		}
	}
}

func (u *unpacker) add(header *tar.Header, content io.Reader) error {
	if text, isData := header.PAXRecords[offsetRecord]; isData {
		offset, err := strconv.ParseInt(text, 10, 64)
		if err == nil {
			_, err = io.Copy(io.NewOffsetWriter(u.file, offset), content)
		}
		return err
	}
	if u.file != nil {
		err := errors.Join(u.file.Close(), u.finish(u.header))
		u.file = nil
		if err != nil {
			return err
		}
	}
	switch name := header.Name; header.Typeflag {
	case tar.TypeDir:
		if header.PAXRecords[closeRecord] != "" {
			return u.finish(header)
		}
		return u.root.Mkdir(name, 0o700)
	case tar.TypeSymlink:
		return u.root.Symlink(header.Linkname, name)
	case tar.TypeLink:
		return u.link(header.Linkname, name)
	case tar.TypeFifo:
		return u.makePipe(header)
	}
	size, err := strconv.ParseInt(header.PAXRecords[sizeRecord], 10, 64)
	if err != nil {
		return fmt.Errorf("%.200q is no entry of a sandbox", header.Name)
	}
	u.header = header
	u.file, err = u.root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return u.file.Truncate(size)
}

// link opens the folders above the first name for a moment, as they may have been closed to their owner.
func (u *unpacker) link(first, name string) (err error) {
	for at := range len(first) {
		if first[at] != '/' {
			continue
		}
		if info, statErr := u.root.Lstat(first[:at]); statErr == nil && info.Mode()&0o500 != 0o500 {
			err = errors.Join(err, u.root.Chmod(first[:at], 0o700))
			defer func() { err = errors.Join(err, u.root.Chmod(first[:at], info.Mode())) }()
		}
	}
	return errors.Join(err, u.root.Link(first, name))
}

func (u *unpacker) makePipe(header *tar.Header) error {
	folder, err := u.root.OpenFile(path.Dir(header.Name), os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := unix.Mkfifoat(int(folder.Fd()), path.Base(header.Name), 0o600); err != nil {
		return err
	}
	return u.finish(header)
}

func (u *unpacker) finish(header *tar.Header) error {
	mode := header.FileInfo().Mode() & (fs.ModePerm | fs.ModeSticky)
	return errors.Join(u.root.Chtimes(header.Name, time.Time{}, header.ModTime), u.root.Chmod(header.Name, mode))
}
