package snapshot

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/workspace"
)

// Limits on what an archive holds besides content: headers, padding, and whatever follows its end.
const (
	maxHeaderBytes    = 4 << 20 // in one stretch
	maxAllHeaderBytes = 2 << 30
	maxRecordBytes    = 4096
)

// Restore unpacks a .tar.gz into the workspace. It replaces files and links of the same names and
// keeps all others. It passes over .git, and returns the paths that it passed over.
//
// It refuses an archive that is damaged, is over Write's limits, or has a member that is absolute,
// has "..", or is neither a regular file nor a folder (these match ErrUnsafePath). On any error the
// workspace is as it was.
//
// A workspace that is its boxes' own also takes .git and symbolic links, as a box could make both.
// No member is written through a link.
func Restore(w *workspace.Workspace, src io.Reader) (leftOut []string, err error) {
	_, leftOut, err = RestoreListed(w, src)
	return leftOut, err
}

// RestoreListed is Restore, and also returns the files and links that it wrote.
func RestoreListed(w *workspace.Workspace, src io.Reader) (written, leftOut []string, err error) {
	u, err := restore(w, src)
	if err != nil {
		return nil, nil, fmt.Errorf("restore: %w", err)
	}
	return slices.Sorted(maps.Keys(u.sizes)), slices.Sorted(maps.Keys(u.leftOut)), nil
}

// restore unpacks into a staging folder, and moves nothing into place until the whole archive has passed.
func restore(w *workspace.Workspace, src io.Reader) (*unpacker, error) {
	clearAbandoned(w)
	draft := w.NewDraft()
	defer draft.Close()
	name := draft.Name
	if err := w.Root().Mkdir(name, 0o700); err != nil {
		return nil, workspace.PathError("write", w.Dir(), err)
	}
	var err error
	defer func() {
		if !errors.Is(err, errUndoFailed) {
			_ = w.Root().RemoveAll(name)
		}
	}()
	staging, err := workspace.EnterFolder(w.Root(), name)
	if err != nil {
		return nil, err
	}
	defer staging.Close()
	if lock, _ := lockStaging(staging); lock != nil { // where there are no locks, no staging is cleared
		defer lock.Close()
	}

	u := &unpacker{own: w.IsOwn(), draft: draft, staging: staging,
		sizes: map[string]int64{}, isFolder: map[string]bool{".": true}, leftOut: map[string]bool{}}
	if err := u.unpack(src); err != nil {
		return nil, err
	}
	for name := range u.isFolder {
		draft.Add(name, u.sizes[name])
	}
	err = draft.Place(func() error { return placeMembers(w.Root(), staging, u.members) })
	if err != nil {
		return nil, err
	}
	return u, nil
}

// member is a checked entry of an archive. A file's content waits in the staging folder.
type member struct {
	name     string
	temp     string // "" for a folder
	link     string // the target of a symbolic link
	mode     fs.FileMode
	modified time.Time
}

type unpacker struct {
	own      bool
	draft    *workspace.Draft
	sizes    map[string]int64 // of the files
	staging  *os.Root
	members  []member
	isFolder map[string]bool // every name so far, and the folders above them
	leftOut  map[string]bool
	tally    snapshotTally
	buffer   []byte
}

func (u *unpacker) unpack(src io.Reader) error {
	plain, err := gzip.NewReader(bufio.NewReaderSize(src, 256<<10))
	if errors.Is(err, gzip.ErrHeader) || errors.Is(err, io.EOF) {
		return errors.New("not a .tar.gz file")
	} else if err != nil {
		return damaged(err)
	}
	u.buffer = make([]byte, 128<<10)
	stream := &io.LimitedReader{R: plain}
	archive := tar.NewReader(stream)
	for first, headerBytes := true, int64(0); ; first = false {
		stream.N = maxHeaderBytes
		header, err := archive.Next()
		if err == io.EOF {
			_, err = io.Copy(io.Discard, stream) // gzip's checksum comes last
			if errors.Is(err, gzip.ErrHeader) {
				err = nil // padding after the gzip stream, which tar also ignores
			}
		}
		headerBytes += maxHeaderBytes - stream.N
		if stream.N == 0 || headerBytes > maxAllHeaderBytes {
			return fmt.Errorf("the archive's headers or padding are over the limit of %d MiB at a stretch and %d GiB in all; pack it again with tar",
				maxHeaderBytes>>20, maxAllHeaderBytes>>30)
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return damaged(err)
		}
		if header == nil {
			return nil
		}
		stream.N = maxSnapshotBytes
		if err := u.add(header, archiveContent{archive}, first); err != nil {
			return err
		}
	}
}

func (u *unpacker) add(h *tar.Header, content io.Reader, first bool) error {
	if h.Typeflag == tar.TypeXGlobalHeader {
		return u.tally.add(h.Name, 0) // a comment, as git archive writes
	}
	name, err := u.memberName(h)
	if err != nil {
		return fmt.Errorf("member %.200q: %w", h.Name, err)
	}
	folder := h.Typeflag == tar.TypeDir
	if folder || h.Typeflag == tar.TypeSymlink {
		h.Size = 0
	}
	if err := u.tally.add(name, h.Size); err != nil {
		return err
	}
	if first && !folder && h.Name == bindingRecord && h.Size <= maxRecordBytes {
		record, err := io.ReadAll(content)
		if err != nil || isBindingRecord(record) {
			return err
		}
		content = bytes.NewReader(record)
	}
	elements := workspace.PathElements(name)
	if i := slices.IndexFunc(elements, func(e string) bool { return workspace.IsGitName(e) && !u.own || workspace.IsTempName(e) }); i >= 0 {
		u.leftOut[path.Join(elements[:i+1]...)] = true
		_, err := io.Copy(io.Discard, content)
		return err
	}
	if err := u.claim(name, folder); err != nil {
		return err
	}

	// No set-user-id bits, and nothing that the owner could not snapshot again.
	m := member{name: name, mode: fs.FileMode(h.Mode)&fs.ModePerm | 0o400, modified: h.ModTime}
	if h.Typeflag == tar.TypeSymlink {
		m.link = h.Linkname
	}
	if folder {
		m.mode |= 0o700
	} else {
		u.sizes[name] = h.Size
		if err := u.draft.Hold(max(h.Size, workspace.EntrySize)); err != nil {
			return err
		}
		m.temp = strconv.Itoa(len(u.members))
		if err := u.stage(m, content); err != nil {
			return workspace.PathError("unpack", name, err)
		}
	}
	u.members = append(u.members, m)
	return nil
}

func (u *unpacker) memberName(h *tar.Header) (string, error) {
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeDir:
	case tar.TypeSymlink, tar.TypeLink:
		if !u.own {
			return "", fmt.Errorf("%w: it is a link; only files and folders are restored", workspace.ErrUnsafePath)
		} else if h.Typeflag == tar.TypeLink || h.Linkname == "" {
			return "", fmt.Errorf("%w: it is a hard link, or leads nowhere; pack it with tar --hard-dereference", workspace.ErrUnsafePath)
		}
	default:
		return "", fmt.Errorf("%w: it is a device or another special file; only files and folders are restored", workspace.ErrUnsafePath)
	}
	if path.IsAbs(h.Name) {
		return "", fmt.Errorf("%w: it is absolute", workspace.ErrUnsafePath)
	}
	elements, err := workspace.SplitName(strings.TrimSuffix(h.Name, "/"))
	return path.Clean(path.Join(elements...)), err
}

// claim refuses a name that is a file in one member and a folder in another, and counts the folders
// that a name implies.
func (u *unpacker) claim(name string, folder bool) error {
	for {
		was, seen := u.isFolder[name]
		if seen && was != folder {
			return fmt.Errorf("the archive has %q both as a file and as a folder", name)
		}
		if seen {
			return nil
		}
		u.isFolder[name] = folder
		name, folder = path.Dir(name), true
		if _, seen := u.isFolder[name]; !seen {
			if err := u.tally.add(name, 0); err != nil {
				return err
			}
		}
	}
}

func (u *unpacker) stage(m member, content io.Reader) error {
	if m.link != "" {
		return u.staging.Symlink(m.link, m.temp)
	}
	f, err := u.staging.OpenFile(m.temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, m.mode)
	if err != nil {
		return err
	}
	// Hiding f's ReadFrom makes the copy use the one buffer.
	_, err = io.CopyBuffer(struct{ io.Writer }{f}, content, u.buffer)
	if closeErr := f.Close(); err == nil {
		err = closeErr
	}
	_ = u.staging.Chtimes(m.temp, time.Time{}, m.modified) // not every time fits every file system
	return err
}

func isBindingRecord(content []byte) bool {
	var record struct {
		Version float64 `json:"kern_snapshot"`
		Image   string  `json:"image"`
		Machine string  `json:"machine"`
	}
	return json.Unmarshal(content, &record) == nil && record.Version == 1 && record.Image != "" && record.Machine != ""
}

// archiveContent tells errors in reading a member from errors in writing it.
type archiveContent struct{ r io.Reader }

func (c archiveContent) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	if err != nil && err != io.EOF {
		err = damaged(err)
	}
	return n, err
}

func damaged(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the archive is cut short: %w", err)
	}
	return fmt.Errorf("cannot read the archive: %w", err)
}
