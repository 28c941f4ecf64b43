package snapshot

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/workspace"
)

func workspaceWith(t testing.TB, tree boxtest.FileTree) *workspace.Workspace {
	w := boxtest.Must(workspace.Open(boxtest.Folder(t, tree)))
	t.Cleanup(func() { w.Close() })
	return w
}

type testMember struct {
	tar.Header
	content string
}

func fileMember(name, content string) testMember {
	return testMember{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(len(content))}, content}
}

func kindMember(kind byte, name string) testMember {
	return testMember{Header: tar.Header{Typeflag: kind, Name: name, Mode: 0o755, Linkname: "../outside"}}
}

// tarOf leaves the archive unfinished if the last member declares more content than it has.
func tarOf(t boxtest.Fataler, members ...testMember) string {
	t.Helper()
	var out strings.Builder
	archive := tar.NewWriter(&out)
	for _, m := range members {
		boxtest.RequireOK(t, archive.WriteHeader(&m.Header))
		_, err := io.WriteString(archive, m.content)
		boxtest.RequireOK(t, err)
	}
	_ = archive.Close()
	return out.String()
}

func gzipOf(plain string) string {
	var out strings.Builder
	compressed, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = io.WriteString(compressed, plain)
	compressed.Close()
	return out.String()
}

func archiveOf(t boxtest.Fataler, members ...testMember) string { return gzipOf(tarOf(t, members...)) }

const recordJSON = `{"kern_snapshot": 1, "image": "python:3.12-slim", "machine": "x86_64"}`

func TestSnapshotRoundTrip(t *testing.T) {
	kept := boxtest.FileTree{
		bindingRecord: recordJSON, "run.sh": "#!/bin/sh", "empty": "<folder>", "z": "<folder>", "z/données\xff": "é",
		"z/" + strings.Repeat("n", 255): "long", "z.txt": "",
	}
	from := workspaceWith(t, kept)
	boxtest.FileTree{"link": "-> ../outside/secret", "z/pipe": "<fifo>", ".git/HEAD": "x", "old.tar.gz": "x"}.Create(t, from.Dir())
	script, modified := filepath.Join(from.Dir(), "run.sh"), time.Unix(1e9, 9e8)
	boxtest.RequireOK(t, os.Chmod(script, 0o700|fs.ModeSetuid))
	boxtest.RequireOK(t, os.Chtimes(script, modified, modified))
	boxtest.RequireOK(t, os.Link(script, filepath.Join(from.Dir(), "twin")))
	kept["twin"] = kept["run.sh"]

	var archive bytes.Buffer
	leftOut, err := Write(from, &archive, "old.tar.gz")
	boxtest.RequireOK(t, err)
	if want := []string{".git", "link", "z/pipe"}; !slices.Equal(leftOut, want) {
		t.Errorf("left out %q, want %q", leftOut, want)
	}
	to := workspaceWith(t, nil)
	_, err = Restore(to, &archive)
	boxtest.RequireOK(t, err)
	boxtest.RequireFileTree(t, to.Dir(), kept)
	if info, _ := os.Stat(filepath.Join(to.Dir(), "run.sh")); info.Mode() != 0o700 || info.ModTime().Unix() != 1e9 {
		t.Errorf("restored with mode %v and time %v", info.Mode(), info.ModTime())
	}
}

func TestSnapshotRefusesWhatRestoreWould(t *testing.T) {
	huge := workspaceWith(t, boxtest.FileTree{"sparse": ""})
	boxtest.RequireOK(t, os.Truncate(filepath.Join(huge.Dir(), "sparse"), maxSnapshotBytes+1))
	deep := workspaceWith(t, boxtest.FileTree{strings.Repeat("d/", workspace.MaxTreeDepth+1) + "f": ""})
	for want, w := range map[string]*workspace.Workspace{"8 GiB": huge, "128 deep": deep} {
		var out bytes.Buffer
		if _, err := Write(w, &out); !strings.Contains(fmt.Sprint(err), want) || out.Len() > 0 {
			t.Errorf("got %v after %d bytes, want %q and none", err, out.Len(), want)
		}
	}
	tally := snapshotTally{entries: maxSnapshotEntries - 1}
	if last, next := tally.add("a", 0), tally.add("b", 0); last != nil || next != errTooManyEntries {
		t.Errorf("at the entry limit: %v, then %v", last, next)
	}
}

func TestRestoreMergesAndFollowsNoLink(t *testing.T) {
	w := workspaceWith(t, boxtest.FileTree{
		"mine": "kept", "both": "old", "dir": "-> ../outside", "leak": "-> ../outside/secret", "pipe": "<fifo>",
		".git/config": "mine", "repo": "-> .git",
	})
	setuid := fileMember("./setuid", "")
	setuid.Mode = 0o6100
	leftOut, err := Restore(w, strings.NewReader(archiveOf(t,
		fileMember(bindingRecord, recordJSON), kindMember(tar.TypeDir, "./"), setuid,
		testMember{Header: tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "x"}}},
		fileMember("both", "first"), fileMember("both", "new"), fileMember("dir/secret", "a"), fileMember("leak", "b"),
		fileMember("pipe", "c"), fileMember("repo/config", "d"), fileMember(".git/config", "theirs"),
	)+strings.Repeat("\x00", 512)))
	boxtest.RequireOK(t, err)
	boxtest.RequireFileTree(t, w.Dir(), boxtest.FileTree{
		"mine": "kept", "both": "new", "dir": "<folder>", "dir/secret": "a", "leak": "b", "pipe": "c", "setuid": "",
		".git": "<folder>", ".git/config": "mine", "repo": "<folder>", "repo/config": "d",
	})
	if info, _ := os.Stat(filepath.Join(w.Dir(), "setuid")); info.Mode() != 0o500 || !slices.Equal(leftOut, []string{".git"}) {
		t.Errorf("mode %v, left out %q", info.Mode(), leftOut)
	}
}

func badArchives(t boxtest.Fataler) map[string][]string {
	after := func(bad ...testMember) string {
		good := []testMember{fileMember("old", "changed"), fileMember("old", "twice"), fileMember("link/new/file", "x")}
		return archiveOf(t, append(good, bad...)...)
	}
	huge := fileMember("huge", "")
	huge.Size = 1 << 62
	whole := after()
	badSum := []byte(whole)
	badSum[len(badSum)-6] ^= 1
	return map[string][]string{
		"absolute":          {after(fileMember("/tmp/x", "")), after(fileMember("/workspace/x", ""))},
		`".."`:              {after(fileMember("../outside/secret", "")), after(kindMember(tar.TypeDir, "a/../b/"))},
		"is a link":         {after(kindMember(tar.TypeSymlink, "s")), after(kindMember(tar.TypeLink, "h"))},
		"special file":      {after(kindMember(tar.TypeChar, "c")), after(kindMember(tar.TypeBlock, "b")), after(kindMember(tar.TypeFifo, "f"))},
		"8 GiB":             {after(huge)},
		"128 deep":          {after(fileMember(strings.Repeat("d/", workspace.MaxTreeDepth)+"f", ""))},
		"name too long":     {after(fileMember(strings.Repeat("n", 256), "")), after(fileMember(strings.Repeat("n", 5000), ""))},
		"both as a file":    {after(fileMember("old/x", "")), after(fileMember("link/new", "")), after(fileMember(".", ""))},
		"move the folder":   {after(fileMember("folder", ""))},
		"not a .tar.gz":     {"", "plain text, not gzip", tarOf(t, fileMember("a", ""))},
		"cut short":         {whole[:len(whole)/2], whole[:len(whole)-3], gzipOf("not a tar")},
		"invalid checksum":  {string(badSum)},
		"padding are over ": {whole + gzipOf(strings.Repeat("\x00", maxHeaderBytes))},
	}
}

var occupied = boxtest.FileTree{"old": "old", "folder": "<folder>", "folder/f": "f", "link": "-> ../outside"}

func TestRestoreRefusesAndChangesNothing(t *testing.T) {
	w := workspaceWith(t, occupied)
	for want, archives := range badArchives(t) {
		for i, archive := range archives {
			if _, err := Restore(w, strings.NewReader(archive)); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("archive %d: got %v, want %q", i, err, want)
			}
			boxtest.RequireFileTree(t, w.Dir(), occupied)
		}
	}
}

func TestSnapshotOfAnyTreeRestores(t *testing.T) {
	element := rapid.OneOf(rapid.SampledFrom([]string{"a", "a.b", ".deps", "...", "\xff", bindingRecord}), rapid.StringMatching(`[^/\x00.]{1,60}`))
	rapid.Check(t, func(r *rapid.T) {
		from, to := workspaceWith(t, nil), workspaceWith(t, nil)
		for range rapid.IntRange(0, 8).Draw(r, "files") {
			name := path.Join(rapid.SliceOfN(element, 1, 4).Draw(r, "name")...)
			_ = from.WriteFile(name, rapid.SliceOf(rapid.Byte()).Draw(r, "content")) // names may clash
		}
		var archive bytes.Buffer
		_, err := Write(from, &archive)
		boxtest.RequireOK(r, err)
		_, err = Restore(to, &archive)
		boxtest.RequireOK(r, err)
		boxtest.RequireFileTree(r, to.Dir(), boxtest.ReadFileTree(r, from.Dir()))
	})
}

// checkRestore holds for any input: all or nothing, only files and folders, and nothing outside.
func checkRestore(t boxtest.Fataler, w *workspace.Workspace, archive string) {
	if _, err := Restore(w, strings.NewReader(archive)); err != nil {
		boxtest.RequireFileTree(t, w.Dir(), occupied)
		return
	}
	leftOut, err := Write(w, io.Discard)
	boxtest.RequireOK(t, err)
	if len(leftOut) > 0 && !slices.Equal(leftOut, []string{"link"}) {
		t.Fatal("restored", leftOut)
	}
}

func TestRestoreOfAnyArchiveIsAllOrNothing(t *testing.T) {
	element := rapid.SampledFrom([]string{"a", "old", "folder", "link", "secret", "f", ".git", ".", "..", ""})
	kind := rapid.SampledFrom([]byte{tar.TypeReg, tar.TypeReg, tar.TypeDir, tar.TypeDir, tar.TypeSymlink})
	members := rapid.SliceOfN(rapid.Custom(func(r *rapid.T) testMember {
		name := strings.Join(rapid.SliceOfN(element, 0, 2).Draw(r, "folders"), "/") + rapid.SampledFrom([]string{"", "/f"}).Draw(r, "base")
		return kindMember(kind.Draw(r, "kind"), strings.TrimRight(name, "/"))
	}), 0, 5)
	rapid.Check(t, func(r *rapid.T) {
		checkRestore(r, workspaceWith(t, occupied), archiveOf(r, members.Draw(r, "members")...))
	})
}

// FuzzRestore mutates the tar and repairs its headers' checksums, or few inputs would pass them.
func FuzzRestore(f *testing.F) {
	f.Add(tarOf(f, fileMember(bindingRecord, recordJSON), kindMember(tar.TypeDir, "link/"), fileMember("link/é", "x")))
	f.Add(tarOf(f, fileMember("old", "new"), fileMember("folder", ""), kindMember(tar.TypeSymlink, "s")))
	f.Fuzz(func(t *testing.T, input string) {
		plain := []byte(input)
		for block := range slices.Chunk(plain, 512) {
			if len(block) == 512 && bytes.HasPrefix(block[257:], []byte("ustar")) {
				copy(block[148:], "        ")
				sum := 0
				for _, b := range block {
					sum += int(b)
				}
				copy(block[148:], fmt.Sprintf("%06o\x00", sum))
			}
		}
		for archive := tar.NewReader(bytes.NewReader(plain)); ; {
			if h, err := archive.Next(); err != nil {
				break
			} else if h.Size > 1<<20 && h.Size <= maxSnapshotBytes {
				return // a sparse member may really be this large
			}
		}
		checkRestore(t, workspaceWith(t, occupied), gzipOf(string(plain)))
	})
}
