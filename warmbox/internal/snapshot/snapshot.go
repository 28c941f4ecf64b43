package snapshot

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/workspace"
)

// Write and Restore share these limits, so that whatever one writes the other accepts.
const (
	maxSnapshotBytes     = 8 << 30
	maxSnapshotEntries   = 500_000
	maxSnapshotNameBytes = 128 << 20
)

// bindingRecord is the first member of a snapshot by kern's own bindings: a note, not a user's file.
const bindingRecord = ".kern-snapshot.json"

var errTooManyEntries = fmt.Errorf("over the limit of %d files and folders", maxSnapshotEntries)

// snapshotTally counts a snapshot's entries against the limits.
type snapshotTally struct {
	entries          int
	bytes, nameBytes int64
}

func (t *snapshotTally) add(name string, size int64) error {
	t.entries++
	t.nameBytes += int64(len(name))
	switch {
	case size > maxSnapshotBytes-t.bytes:
		return fmt.Errorf("%q takes the content over the limit of %d GiB", name, maxSnapshotBytes>>30)
	case t.entries > maxSnapshotEntries:
		return errTooManyEntries
	case t.nameBytes > maxSnapshotNameBytes:
		return fmt.Errorf("the names are over the limit of %d MiB", maxSnapshotNameBytes>>20)
	case len(name) > workspace.MaxPathBytes:
		return fmt.Errorf("%.60q... is over the limit of %d bytes for a path", name, workspace.MaxPathBytes)
	case strings.Count(name, "/") >= workspace.MaxTreeDepth:
		return fmt.Errorf("%.60q...: %w", name, workspace.ErrTreeTooDeep)
	}
	t.bytes += size
	return nil
}

// Write writes the workspace's regular files and folders to dst as a .tar.gz, .deps included,
// but not the paths in exclude. It returns what else it left out because Restore would not write it:
// special files and, unless the workspace is its boxes' own, links and .git.
//
// A workspace over 8 GiB or 500,000 entries is refused before anything is written. The snapshot is
// not atomic: take it while no cell is writing.
func Write(w *workspace.Workspace, dst io.Writer, exclude ...string) (leftOut []string, err error) {
	entries, leftOut, err := snapshotEntries(w, exclude)
	if err == nil {
		err = writeArchive(w, dst, entries)
	}
	if err != nil {
		return nil, fmt.Errorf("snapshot: %w", err)
	}
	return leftOut, nil
}

type snapshotEntry struct {
	name string
	info fs.FileInfo
}

func isLink(info fs.FileInfo) bool { return info.Mode()&fs.ModeSymlink != 0 }

func snapshotEntries(w *workspace.Workspace, exclude []string) (entries []snapshotEntry, leftOut []string, err error) {
	err = workspace.Walk(w.Root(), ".", workspace.MaxListEntries,
		func(name string, info fs.FileInfo) bool {
			switch base := path.Base(name); {
			case workspace.IsTempName(base) || slices.Contains(exclude, name):
			case !w.IsOwn() && (workspace.IsGitName(base) || isLink(info)), !info.IsDir() && !info.Mode().IsRegular() && !isLink(info):
				leftOut = append(leftOut, name)
			default:
				entries = append(entries, snapshotEntry{name, info})
				return true
			}
			return false
		},
		func(folder string, err error) error {
			switch {
			case errors.Is(err, workspace.ErrTreeTooLarge) || len(entries) > maxSnapshotEntries:
				return errTooManyEntries
			case errors.Is(err, fs.ErrNotExist):
				return nil // removed since it was listed
			}
			return workspace.PathError("read", folder, err)
		})
	if err != nil {
		return nil, nil, err
	}
	slices.Sort(leftOut)
	// A folder's content follows it directly, which is the order that Restore is fastest in.
	slices.SortFunc(entries, func(a, b snapshotEntry) int { return compareByElement(a.name, b.name) })
	var tally snapshotTally
	for _, e := range entries {
		if err := tally.add(e.name, e.header().Size); err != nil {
			return nil, nil, err
		}
	}
	return entries, leftOut, nil
}

func compareByElement(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return int(a[i]) - int(b[i])
		}
	}
	return len(a) - len(b)
}

// header names no owner. Times are cut to seconds, not rounded, since Python's bytecode files record
// their source's time that way.
func (e snapshotEntry) header() *tar.Header {
	h := &tar.Header{Name: e.name, Mode: int64(e.info.Mode().Perm()), ModTime: e.info.ModTime().Truncate(time.Second)}
	if e.name == bindingRecord {
		h.Name = "./" + e.name // a user's file, which no reader may take for the record
	}
	switch {
	case e.info.IsDir():
		h.Typeflag, h.Name = tar.TypeDir, h.Name+"/"
	case isLink(e.info):
		h.Typeflag = tar.TypeSymlink
	default:
		h.Typeflag, h.Size = tar.TypeReg, e.info.Size()
	}
	return h
}

func writeArchive(w *workspace.Workspace, dst io.Writer, entries []snapshotEntry) error {
	buffered := bufio.NewWriterSize(dst, 256<<10)
	compressed, err := gzip.NewWriterLevel(buffered, gzip.BestSpeed)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(compressed)
	buffer := make([]byte, 128<<10)
	var tally snapshotTally // again, as files may have grown
	for _, e := range entries {
		if err := archiveEntry(w, archive, e, &tally, buffer); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	if err := compressed.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

func archiveLink(w *workspace.Workspace, archive *tar.Writer, e snapshotEntry) (err error) {
	h := e.header()
	h.Linkname, err = w.Root().Readlink(e.name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // removed since it was listed
	} else if err != nil {
		return workspace.PathError("read", e.name, err)
	}
	return archive.WriteHeader(h)
}

func archiveEntry(w *workspace.Workspace, archive *tar.Writer, e snapshotEntry, tally *snapshotTally, buffer []byte) error {
	if e.info.IsDir() {
		return archive.WriteHeader(e.header())
	} else if isLink(e.info) {
		return archiveLink(w, archive, e)
	}
	f, info, err := workspace.OpenRegular(w.Root(), e.name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // removed since it was listed
	} else if err != nil {
		return workspace.PathError("read", e.name, err)
	}
	defer f.Close()
	if err := tally.add(e.name, info.Size()); err != nil {
		return err
	}
	if err := archive.WriteHeader(snapshotEntry{e.name, info}.header()); err != nil {
		return err
	}
	n, err := io.CopyBuffer(archive, io.LimitReader(f, info.Size()), buffer)
	if err == nil && n < info.Size() {
		err = fmt.Errorf("%q shrank while it was read; try again when no cell is writing", e.name)
	}
	return err
}
