package project

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/grant"
)

func anySetting(Setting) error { return nil }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newProject(t *testing.T) *Project {
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	p, err := Open(t.TempDir(), anySetting)
	must(t, err)
	return p
}

func TestTheFileAsPeopleSaveIt(t *testing.T) {
	const text = "# café\non-timeout = \"interrupt\"\nallow = [\"read=/données\"]\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	dir := t.TempDir()
	for _, saved := range []string{
		text, wide, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"),
		strings.ReplaceAll(text, "é", "\xe9"), "on_timeout = 'interrupt'\nAllow = 'read /données/'",
	} {
		must(t, os.WriteFile(filepath.Join(dir, grant.ProjectFile), []byte(saved), 0o644))
		f, err := readFile(dir, anySetting)
		if err != nil || fmt.Sprint(f.settings, f.grants) != "[{on-timeout interrupt}] [read=/données]" {
			t.Errorf("%q gave %+v, %v", saved, f, err)
		}
	}
}

func TestAFileThatACellCouldPlantIsNotRead(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(secret, []byte("hunter2"), 0o600))
	for want, plant := range map[string]func(string) error{
		"is a link":          func(path string) error { return os.Symlink(secret, path) },
		"not a regular file": func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"larger than":        func(path string) error { return os.WriteFile(path, make([]byte, 1<<20), 0o600) },
	} {
		p := newProject(t)
		must(t, plant(filepath.Join(p.Dir(), grant.ProjectFile)))
		if grants, warnings := p.Load(); len(grants) > 0 || !strings.Contains(fmt.Sprint(warnings), want) {
			t.Errorf("got %v, %q; want %q", grants, warnings, want)
		}
	}
}

func TestARecordThatCannotBeReadIsKeptAndGrantsNothing(t *testing.T) {
	for content, want := range map[string]string{`{"version": 1, "grants": [`: "damaged", `{"version": 2, "grants": 5}`: "newer"} {
		p := newProject(t)
		path, _ := p.recordPath()
		must(t, os.WriteFile(path, []byte(content), 0o600))
		grants, warnings := p.Load()
		err := p.Add(cellrunner.StoredGrant{Grant: "gpu"}, true)
		after, _ := os.ReadFile(path)
		if len(grants) > 0 || !strings.Contains(fmt.Sprint(warnings), want) || err == nil || string(after) != content {
			t.Errorf("%s gave %v, %q, %v, and became %s", content, grants, warnings, err, after)
		}
	}
}

func TestUntrustedOutlastsAChangeToTheFile(t *testing.T) {
	p := newProject(t)
	path := filepath.Join(p.Dir(), grant.ProjectFile)
	must(t, os.WriteFile(path, []byte("untrusted = true\nnetwork = true"), 0o644))
	_, approve, err := p.Review()
	must(t, err)
	_, err = approve()
	must(t, err)
	must(t, os.WriteFile(path, []byte("network = true"), 0o644))
	if got := fmt.Sprint(p.Settings()); got != "[{untrusted true}]" {
		t.Errorf("got %s", got)
	}
}

func TestUntrustedOutlastsADamagedRecord(t *testing.T) {
	p := newProject(t)
	must(t, os.WriteFile(filepath.Join(p.Dir(), grant.ProjectFile), []byte("untrusted = true\nnetwork = true"), 0o644))
	record, err := p.recordPath()
	must(t, err)
	must(t, os.WriteFile(record, []byte("{"), 0o600))
	if got := fmt.Sprint(p.Settings()); got != "[{untrusted true}]" {
		t.Errorf("got %s", got)
	}
}

func TestGrantsRecordedAtOnceAreAllKept(t *testing.T) {
	p := newProject(t)
	var all sync.WaitGroup
	for port := range 20 {
		all.Go(func() {
			if err := p.Add(cellrunner.StoredGrant{Grant: fmt.Sprint("expose=", 8000+port)}, true); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if recorded, err := p.Recorded(); len(recorded) != 20 {
		t.Errorf("got %v, %v", recorded, err)
	}
}

func TestTheSuggestedLinesMakeTheirGrants(t *testing.T) {
	p := &Project{root: grant.Root{Dir: "/project"}}
	rapid.Check(t, func(t *rapid.T) {
		want, _ := grant.New(grant.Write, rapid.StringMatching(`(/project)?/[a-zé'"\\~#]{1,4}( x)?`).Draw(t, "path"))
		_, lines, _ := strings.Cut(p.Suggest([]string{want.String(), "install"}), "\n")
		f := &file{path: "/project/" + grant.ProjectFile, text: lines}
		if err := f.parse(anySetting); err != nil || !slices.Equal(f.grants, []grant.Grant{want, {Kind: grant.Install}}) {
			t.Fatalf("%s gave %v, %v", lines, f.grants, err)
		}
	})
}

func FuzzFile(f *testing.F) {
	f.Add("python = \".venv/bin/python\"\nallow = [\n'project', \"read=/data\"]\n[a.b]\n")
	f.Fuzz(func(t *testing.T, text string) {
		err := (&file{path: "/project/" + grant.ProjectFile, text: text}).parse(anySetting)
		if err != nil && !grant.IsShowable(err.Error()) {
			t.Fatalf("the error is %q", err)
		}
	})
}

func TestALimitForGoodReplacesTheKernelsOwn(t *testing.T) {
	p := newProject(t)
	must(t, p.Add(cellrunner.StoredGrant{Grant: "timeout=9h"}, false))
	must(t, p.Add(cellrunner.StoredGrant{Grant: "timeout=1h"}, true))
	if grants, _ := p.Load(); len(grants) != 1 || grants[0].Grant != "timeout=1h" {
		t.Errorf("got %v", grants)
	}
}

// The file may have made the box narrower, and a cell can empty or remove it.
func TestLosingATrustedFileIsReported(t *testing.T) {
	p := newProject(t)
	path := filepath.Join(p.Dir(), grant.ProjectFile)
	must(t, os.WriteFile(path, []byte("deps-readonly = true\n"), 0o644))
	_, approve, err := p.Review()
	must(t, err)
	_, err = approve()
	must(t, err)
	for _, lose := range []func() error{func() error { return os.Truncate(path, 0) }, func() error { return os.Remove(path) }} {
		must(t, lose())
		if _, warnings := p.Load(); len(warnings) != 1 || !strings.Contains(warnings[0], "trust --revoke") {
			t.Errorf("got %q", warnings)
		}
	}
	must(t, p.Distrust())
	if _, warnings := p.Load(); len(warnings) != 0 {
		t.Errorf("got %q", warnings)
	}
}
