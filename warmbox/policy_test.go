package warmbox

import (
	"errors"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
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
		"would hide":     {{Mounts: at("/")}, {Mounts: at("/proc/sys")}, {Mounts: at("//workspace/")}, {Mounts: at("/usr")}, {Mounts: at("/home")}, {Mounts: at(layout.Reaper)}},
		"two mounts":     {{Mounts: append(at("/a"), at("/a/")...)}},
		"limit of 256":   {{Mounts: make([]Mount, maxMounts+1)}},
		"does not exist": {{Workspace: dir + "/absent"}, {Mounts: []Mount{{Source: "absent-volume", Target: "/a"}}}},
		"not a folder":   {{Workspace: boxtest.PutFile(t, dir+"/file", "")}},
	} {
		for _, p := range policies {
			if p.Workspace == "" {
				p.Workspace = dir
			}
			_, err := NewLauncher(p)
			boxtest.WantError(t, err, why)
			if !errors.Is(err, ErrPolicy) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: %v", why, err)
			}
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

// checkMountText holds for any text: what ParseMount accepts, it also reads back.
func checkMountText(t interface{ Fatalf(string, ...any) }, text string) {
	if m, err := ParseMount(text); err == nil {
		suffix := map[bool]string{true: ":ro", false: ":rw"}[m.ReadOnly]
		if again, err := ParseMount(m.Source + ":" + m.Target + suffix); again != m || err != nil || m.Source == "" {
			t.Fatalf("%q gave %+v, and then %+v, %v", text, m, again, err)
		}
	}
}

func TestParseMountHoldsOnAnyText(t *testing.T) {
	pieces := rapid.SliceOf(rapid.SampledFrom([]string{":", "/", ":/", ":ro", ":rw", "..", "a", " ", "\n"}))
	rapid.Check(t, func(t *rapid.T) { checkMountText(t, strings.Join(pieces.Draw(t, "pieces"), "")) })
}

func FuzzParseMount(f *testing.F) {
	f.Add("/a:/b:ro")
	f.Fuzz(func(t *testing.T, text string) { checkMountText(t, text) })
}
