package warmbox

import (
	"errors"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
)

func TestBadSettingsAreRefusedByName(t *testing.T) {
	dir := t.TempDir()
	at := func(target string) []Mount { return []Mount{{Source: dir, Target: target}} }
	for why, policies := range map[string][]Policy{
		"engine":      {{Engine: "docker"}},
		"image":       {{Image: "--privileged"}, {Image: "a b"}, {Image: "a\n"}, {Image: "/etc"}, {Image: "a/../b"}},
		"profile":     {{Profiles: []string{"--net"}}, {Profiles: []string{"vcpu:"}}, {Profiles: []string{"vcpu:-x"}}, {Profiles: []string{"gpu:a"}}},
		"egress":      {{EgressAllow: []string{"a,b"}}, {EgressAllow: []string{"-x"}}, {EgressAllow: []string{"*"}}, {EgressAllow: []string{"a:1"}}, {EgressAllow: []string{""}}},
		"one of them": {{Network: true, EgressAllow: []string{"a.invalid"}}},
		"memory":      {{Memory: -1}, {Memory: 512}, {DefaultMemory: -1}},
		"pids":        {{Pids: -1}, {Pids: math.MaxInt}},
		"cpus":        {{CPUs: -1}, {CPUs: math.NaN()}, {CPUs: math.Inf(1)}},
		"environment": {{Env: []string{"A"}}, {Env: []string{"=hunter2"}}, {Env: []string{"-e=hunter2"}}, {Env: []string{"A=hunter2\x00"}},
			{Env: []string{"A=" + strings.Repeat("x", maxEnvEntry)}}},
		"absolute path":  {{Mounts: at("data")}, {Mounts: at("/a/../proc")}, {Mounts: at("/a\n")}},
		"would hide":     {{Mounts: at("/")}, {Mounts: at("/proc/sys")}, {Mounts: at("//workspace/")}, {Mounts: at("/usr")}, {Mounts: at("/home")}, {Mounts: at(reaperPath)}},
		"two mounts":     {{Mounts: append(at("/a"), at("/a/")...)}},
		"limit of 256":   {{Mounts: make([]Mount, maxMounts+1)}},
		"does not exist": {{Workspace: dir + "/absent"}, {Mounts: []Mount{{Source: "absent-volume", Target: "/a"}}}},
		"not a folder":   {{Workspace: putFile(t, dir+"/file", "")}},
	} {
		for _, p := range policies {
			if p.Workspace == "" {
				p.Workspace = dir
			}
			_, err := NewLauncher(p)
			if wantError(t, err, why); !errors.Is(err, ErrPolicy) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: %v", why, err)
			}
		}
	}
}

func TestSensitiveSources(t *testing.T) {
	base := t.TempDir()
	home := filepath.Join(base, "users/me")
	t.Setenv("HOME", home)
	t.Setenv("TMPDIR", filepath.Dir(putFile(t, base+"/temp/file", "")))
	for _, name := range []string{"XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"} {
		t.Setenv(name, "")
	}
	t.Setenv("JUPYTER_RUNTIME_DIR", base+"/jupyter/run")
	folder := func(path string) string { return filepath.Dir(putFile(t, filepath.Join(path, "file"), "")) }
	putLink(t, home+"/.aws", folder(base+"/dotfiles/aws"))
	folder(base + "/backup/.ssh")
	t.Chdir(folder(base + "/sockets")) // a socket's path must be short
	defer must(net.Listen("unix", "docker.sock")).Close()
	scratch := must(hostdirs.NewScratch("workspace"))
	defer func() { _ = scratch.Remove() }()

	for _, path := range []string{
		"/", "/etc", "/etc/passwd", "/proc", "/proc/self", "/sys/kernel", "/dev", "/dev/null", "/run", "/var", "/tmp", "", "a\nb",
		home, home + "/", base + "/users", folder(home + "/.ssh"), home + "/.ssh/file", folder(home + "/.config/gcloud"), home + "/.config",
		base + "/dotfiles", base + "/backup", base + "/sockets", "docker.sock", ".", folder(base + "/jupyter/run"), base + "/jupyter",
		folder(home + "/.local/share/jupyter/runtime"), folder(home + "/.cache/kern"), folder(must(hostdirs.Cache()) + "/roots"),
		must(hostdirs.Temp()), filepath.Dir(filepath.Dir(scratch.Path)), putLink(t, base+"/innocent", home+"/.ssh"),
		folder(home+"/project") + "/..", putLink(t, base+"/loop", base+"/loop"),
	} {
		if err := CheckSource(path); !errors.Is(err, ErrPolicy) {
			t.Errorf("%q: %v", path, err)
		}
	}
	for _, path := range []string{
		home + "/project", home + "/project/file", folder(home + "/.sshfs"), folder(home + "/.cache/models"), scratch.Path,
		folder(must(hostdirs.Data()) + "/workspaces/one"), "/usr/share", putLink(t, base+"/shortcut", home+"/project"),
	} {
		if err := CheckSource(path); err != nil {
			t.Error(err)
		}
	}
}

func TestParseMount(t *testing.T) {
	for text, want := range map[string]Mount{
		"a:/b":           {Source: "a", Target: "/b"},
		"/a:/b/:ro":      {Source: "/a", Target: "/b", ReadOnly: true},
		"/a:/b:rw":       {Source: "/a", Target: "/b"},
		"/12:30, x:/b c": {Source: "/12:30, x", Target: "/b c"},
	} {
		if got, err := ParseMount(text); got != want || err != nil {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "/a", ":/b", "/a:b", "/a:", "/a:ro", "/a:/b:z", "/a:/b:ro,exec", "/a:/b:rw:ro", "/a:/"} {
		if _, err := ParseMount(text); !errors.Is(err, ErrPolicy) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

// checkParsers gives one text to each parser of settings and of files that a cell can write.
func checkParsers(t interface{ Fatalf(string, ...any) }, text string) {
	if m, err := ParseMount(text); err == nil {
		suffix := map[bool]string{true: ":ro", false: ":rw"}[m.ReadOnly]
		if again, err := ParseMount(m.Source + ":" + m.Target + suffix); again != m || err != nil || m.Source == "" {
			t.Fatalf("%q gave %+v, and then %+v, %v", text, m, again, err)
		}
	}
	_, libraries := loadedLibraries(text)
	for _, path := range slices.Concat(pthPaths("/site", text), quotedPaths(text), quotedPaths("MAPPING = "+text), libraries) {
		if !filepath.IsAbs(path) {
			t.Fatalf("%q gave the relative path %q", text, path)
		}
	}
	if compareVersions(text, text) != 0 || strings.Contains(valueOf(text, "home", "=")+defined(text, "X"), "\n") {
		t.Fatalf("%q was misread", text)
	}
}

func TestParsersHoldOnAnyText(t *testing.T) {
	pieces := rapid.SampledFrom([]string{":", "/", ":ro", "..", "a", " ", "\n", "'", `"`, `\`, "home=", "#define X ", ".so", "import "})
	rapid.Check(t, func(t *rapid.T) { checkParsers(t, strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")) })
	rapid.Check(t, func(t *rapid.T) {
		path := "/" + rapid.StringMatching(`[ -~é]*`).Draw(t, "path")
		if got := quotedPaths("MAPPING = {'name': " + strconv.Quote(path) + "}"); !slices.Equal(got, []string{path}) {
			t.Fatalf("%q", got)
		}
	})
}

func FuzzParsers(f *testing.F) {
	for _, seed := range []string{"/a:/b:ro", "home = /usr\n", `MAPPING = {'a': "/b\"c"}`, "7f00 r-xp 0 /lib/ld-2.so\n", "#define X \"1\""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { checkParsers(t, text) })
}

func TestTraceAgreesWithTheKernel(t *testing.T) {
	base := t.TempDir()
	putFile(t, base+"/a/b/c", "")
	putLink(t, base+"/up", "a/b/..")
	putLink(t, base+"/deep", base+"/a/b")
	putLink(t, base+"/a/b/back", "../../deep/..")
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "up", "deep", "back", "..", ".", ""}), 0, 6).Draw(t, "names")
		path := base + "/" + strings.Join(names, "/")
		want, wantErr := os.Stat(path)
		resolved, _, err := trace(path)
		if (err == nil) != (wantErr == nil) || err == nil && !os.SameFile(want, must(os.Lstat(resolved))) {
			t.Fatalf("%s gave %s, %v", path, resolved, err)
		}
	})
}
