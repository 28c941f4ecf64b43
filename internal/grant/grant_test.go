package grant

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestGrantsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		" Project ": "project", "read = ../my data/": "read=../my data", "write /a=b": "write=/a=b", "env $HF_TOKEN": "env=HF_TOKEN",
		"connect=DB.Example.org.:05432": "connect=db.example.org:5432", "connect *.example.org": "connect=*.example.org",
		"connect=[::1]:80": "connect=[::1]:80", "connect=::1": "connect=::1", "connect=[::ffff:10.0.0.1]": "connect=10.0.0.1",
		"expose 8501": "expose=8501", "memory 8 GB": "memory=8 GB", "timeout=90": "timeout=90",
	} {
		if got, err := Parse(text); err != nil || got.String() != want {
			t.Errorf("%q gave %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestABadGrantNamesTheFix(t *testing.T) {
	for text, want := range map[string]string{
		"": "use one of project, read", "network": "use one of", "read": "such as ../data", "gpu=1": `remove "1"`,
		"read=/a\u202eb": "cannot be shown", "read=/a\x1b[2J": "cannot be shown", "expose=0": "1 to 65535", "expose=http": "1 to 65535",
		"connect=*": "*.DOMAIN", "connect=a*.org": "*.DOMAIN", "connect=10.1": "*.DOMAIN", "connect=a.org,b.org": "one name",
		"connect=a.org:": "1 to 65535", "connect=a.org/path": "HOST:PORT", "connect=fe80::1%eth0": "HOST:PORT",
		"connect=postgres://me:secret@db:5432/x": "not a URL: db:5432", "env=KEY=secret": "only the name, KEY;",
		"env=A B": "one variable", "memory=lots": "512m", "timeout=-1": "30s",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestWhatAGrantCovers(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"write=/a", "read=/a/b"}: true, {"read=/a", "write=/a"}: false, {"read=/a", "read=/ab"}: false,
		{"connect=a.org", "connect=a.org:443"}: true, {"connect=a.org", "connect=a.org:22"}: false,
		{"connect=a.org:443", "connect=a.org"}: false, {"connect=*.a.org", "connect=b.c.a.org"}: true,
		{"connect=*.a.org", "connect=a.org"}: false, {"connect=*.a.org", "connect=ba.org"}: false,
	} {
		wide, _ := Parse(pair[0])
		narrow, _ := Parse(pair[1])
		if wide.Covers(narrow) != want {
			t.Errorf("%q: want %v", pair, want)
		}
	}
}

func TestAShellReadsBackWhatIsQuoted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching("[a-zé '\"$`\\\\*~#;!&(-]{1,12}").Draw(t, "text")
		if got, err := exec.Command("sh", "-c", "printf %s "+Quote(text)).Output(); err != nil || string(got) != text {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, g := range Examples() {
		f.Add(g.String())
	}
	f.Fuzz(func(t *testing.T, text string) {
		g, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := New(g.Kind, g.Value); err != nil || again != g || !IsShowable(g.Directive()) || !g.Covers(g) {
			t.Fatalf("%q gave %q, and then %q, %v", text, g, again, err)
		}
	})
}

func TestTheProjectIsTheNearestOfTheStrongestKind(t *testing.T) {
	home, _ := filepath.EvalSymlinks(t.TempDir())
	t.Setenv("HOME", home)
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	start := filepath.Join(home, "a/b/c/d")
	if err := os.MkdirAll(start, 0o755); err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct{ add, remove, want, warning string }{
		{add: ".git", want: "a/b/c/d"},
		{add: "a/b/c/package.json", want: "a/b/c"},
		{add: "a/.git", want: "a"},
		{add: "a/b/" + ProjectFile, want: "a/b"},
		{remove: "a/b/" + ProjectFile, want: "a/b", warning: "has lost its " + ProjectFile},
	} {
		var err error
		if step.add != "" {
			err = os.WriteFile(filepath.Join(home, step.add), nil, 0o644)
		} else {
			err = os.Remove(filepath.Join(home, step.remove))
		}
		if err != nil {
			t.Fatal(err)
		}
		root, err := FindProject(start)
		if err != nil || root.Dir != filepath.Join(home, step.want) || !strings.Contains(root.Warning, step.warning) {
			t.Errorf("%+v gave %+v, %v", step, root, err)
		}
	}
}
