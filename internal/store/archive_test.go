package store

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
)

func packed(t testing.TB) []byte {
	dir := t.TempDir()
	err := errors.Join(os.Mkdir(dir+"/d", 0o755), os.WriteFile(dir+"/d/a", []byte("content"), 0o644),
		os.Link(dir+"/d/a", dir+"/hard"), os.Symlink("..", dir+"/up"))
	var archive bytes.Buffer
	if err := errors.Join(err, pack(dir, &archive)); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

// unpackAlone fails the test if anything appears beside the folder.
func unpackAlone(t *testing.T, archive []byte) error {
	outer := t.TempDir()
	defer func() { _ = hostdirs.RemoveAll(outer) }() // its folders may be closed
	if err := os.Mkdir(outer+"/in", 0o700); err != nil {
		t.Fatal(err)
	}
	err := unpack(outer+"/in", bytes.NewReader(archive))
	if entries, _ := os.ReadDir(outer); len(entries) != 1 {
		t.Errorf("it wrote outside its folder: %v", entries)
	}
	return err
}

func TestAnArchiveThatIsCutShortIsRefused(t *testing.T) {
	whole := packed(t)
	const trailer = 1024
	for length := 0; length < len(whole)-trailer; length += 256 {
		if unpackAlone(t, whole[:length]) == nil {
			t.Errorf("%d of %d bytes passed for the whole", length, len(whole))
		}
	}
	if err := unpackAlone(t, whole); err != nil {
		t.Error(err)
	}
}

func TestAnArchiveWritesNothingOutside(t *testing.T) {
	for _, name := range []string{"../out", "up/out", "/out"} {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		err := errors.Join(
			w.WriteHeader(&tar.Header{Name: ".", Typeflag: tar.TypeDir, PAXRecords: map[string]string{formatRecord: "1"}}),
			w.WriteHeader(&tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: ".."}),
			w.WriteHeader(&tar.Header{Name: name, PAXRecords: map[string]string{sizeRecord: "0"}}), w.Flush())
		if err != nil {
			t.Fatal(err)
		}
		if err := unpackAlone(t, archive.Bytes()); err == nil || !strings.Contains(err.Error(), "escapes") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAFileOfDataAndHolesArrivesAsItWas(t *testing.T) {
	base := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		from, _ := os.MkdirTemp(base, "")
		to, _ := os.MkdirTemp(base, "")
		name := filepath.Join(rapid.StringMatching(`([a-zé \n]{1,80}/){0,3}[a-z]`).Draw(t, "name"))
		if err := os.MkdirAll(filepath.Dir(filepath.Join(from, name)), 0o700); err != nil {
			t.Fatal(err)
		}
		file, err := os.Create(filepath.Join(from, name))
		for _, at := range rapid.SliceOfN(rapid.Int64Range(0, 1<<16), 0, 4).Draw(t, "writes") {
			_, writeErr := file.WriteAt([]byte("data"), at)
			err = errors.Join(err, writeErr)
		}
		var archive bytes.Buffer
		err = errors.Join(err, file.Truncate(rapid.Int64Range(0, 1<<17).Draw(t, "size")), file.Close(), pack(from, &archive), unpack(to, &archive))
		want, _ := os.ReadFile(filepath.Join(from, name))
		got, readErr := os.ReadFile(filepath.Join(to, name))
		if err != nil || readErr != nil || !bytes.Equal(got, want) {
			t.Fatal(len(got), len(want), err, readErr)
		}
	})
}

func FuzzUnpack(f *testing.F) {
	f.Add(packed(f))
	f.Fuzz(func(t *testing.T, archive []byte) { _ = unpackAlone(t, archive) })
}
