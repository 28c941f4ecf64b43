package outfile

import (
	"os"
	"strings"
	"testing"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

// layOut makes the current folder hold work/out, which cells can write, and private/secret.
func layOut(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.MkdirAll("work/out", 0o755), os.Mkdir("private", 0o755), os.WriteFile("private/secret", []byte("secret"), 0o600))
}

func prepare(t *testing.T, path string) *File {
	t.Helper()
	f, err := Prepare(path, []string{"work"})
	must(t, err)
	return f
}

func checkContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", path, got, err, want)
	}
}

func TestKeepsTheModeAndLeavesNoTemporaryFile(t *testing.T) {
	layOut(t)
	f := prepare(t, "private/secret")
	checkContent(t, "private/secret", "secret")
	must(t, f.Save([]byte("new"), true))
	checkContent(t, "private/secret", "new")
	entries, err := os.ReadDir("private")
	must(t, err)
	if info, _ := entries[0].Info(); len(entries) != 1 || info.Mode() != 0o600 {
		t.Errorf("got %v", entries)
	}
}

func TestReplacesAPlantedLink(t *testing.T) {
	layOut(t)
	must(t, os.Symlink("../private/secret", "work/a"))
	f := prepare(t, "work/a")
	must(t, f.Save([]byte("one"), false), os.Remove("work/a"), os.Link("private/secret", "work/a"), f.Save([]byte("two"), false))
	checkContent(t, "work/a", "two")
	checkContent(t, "private/secret", "secret")
}

func TestRefusesAFolderSwappedForALink(t *testing.T) {
	layOut(t)
	f := prepare(t, "work/out/secret")
	must(t, os.Remove("work/out"), os.Symlink("../private", "work/out"))
	if f.Save([]byte("new"), false) == nil {
		t.Error("saved through the link")
	}
	if _, err := Prepare("work/out/secret", []string{"work"}); err == nil || !strings.Contains(err.Error(), "is a link") {
		t.Errorf("the next run got %v", err)
	}
	checkContent(t, "private/secret", "secret")

	must(t, os.Remove("work/out"), f.Save([]byte("new"), false))
	checkContent(t, "work/out/secret", "new")
}

func TestFollowsTheUsersOwnFolderLinks(t *testing.T) {
	layOut(t)
	must(t, os.Symlink("work/out", "folder"))
	must(t, prepare(t, "folder/../a").Save([]byte("new"), false))
	checkContent(t, "work/a", "new")
}

func TestPrepareNamesTheCause(t *testing.T) {
	layOut(t)
	must(t, os.Symlink("loop", "loop"))
	for path, want := range map[string]string{
		"missing/a": "does not exist", "work": "is a folder", "new/": "names a folder",
		"private/secret/a": "not a directory", "/dev/null": "not a regular file", "loop/a": "too many levels",
	} {
		if _, err := Prepare(path, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
