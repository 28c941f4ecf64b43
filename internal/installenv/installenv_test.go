package installenv

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func clearSettings(t *testing.T) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if listed(pathVariables, name) || listed(plainVariables, name) {
			t.Setenv(name, "")
			os.Unsetenv(name)
		}
	}
}

func TestPublicSettingsHoldNoSecret(t *testing.T) {
	clearSettings(t)
	home, work := t.TempDir(), t.TempDir()
	for name, text := range map[string]string{"ca.pem": "CERTIFICATE", "both.pem": "CERTIFICATE, PRIVATE KEY"} {
		if err := os.WriteFile(filepath.Join(home, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	// The second link lies where a cell could point it at any folder.
	if err := errors.Join(os.Symlink(work+"/wheels", home+"/wheels"), os.Symlink(home, work+"/wheels")); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"HOME": home, "XDG_CONFIG_HOME": home, "PIP_CONFIG_FILE": os.DevNull, "REQUESTS_CA_BUNDLE": home + "/ca.pem",
		"PIP_INDEX_URL": "https://me:secret@index.example/simple?key=secret", "PIP_EXTRA_INDEX_URL": "https://me:sec/ret@b.example https://c.example",
		"PIP_FIND_LINKS": home + "/wheels", "NODE_EXTRA_CA_CERTS": home + "/both.pem", "PIP_CLIENT_CERT": home + "/both.pem",
		"https_proxy": "http://me:secret@proxy.example",
	} {
		t.Setenv(name, value)
	}
	got, partial := ReadPublic("/box", []string{work})
	want := Settings{Files: map[string]string{"/box/0/ca.pem": home + "/ca.pem"}, Env: []string{
		"PIP_CERT=/box/0/ca.pem", "PIP_EXTRA_INDEX_URL=https://c.example", "PIP_INDEX_URL=https://index.example/simple",
		"UV_DEFAULT_INDEX=https://index.example/simple",
	}}
	if !reflect.DeepEqual(got, want) || !partial || got.IndexHost(false) != "index.example:443" {
		t.Errorf("got %q, partial %v; want %q", got, partial, want)
	}
}

func TestSettingsComeFromFilesAndVariables(t *testing.T) {
	clearSettings(t)
	home := t.TempDir()
	files := map[string]string{
		"my ca.pem": "", "npm.pem": "",
		"pip.conf": "\uFEFF[global]\r\nindex-url = https://index.example/simple\r\ntimeout: 5\r\ncert = " + home + "/my ca.pem\r\n" +
			"; a comment\r\ntrusted-host =\r\n    a.example\r\n    b.example\r\ntarget = /elsewhere\r\n[install]\r\ntimeout = 9\r\n[freeze]\r\ntimeout = 1\r\n",
		".npmrc": "cafile=~/npm.pem\n",
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(home, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("HOME", home)
	t.Setenv("PIP_CONFIG_FILE", filepath.Join(home, "pip.conf"))
	t.Setenv("PIP_INDEX_URL", "https://wins.example/simple")
	t.Setenv("https_proxy", "http://proxy.example:3128")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "stays on the host")

	got, err := Read("/box", nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"NPM_CONFIG_CAFILE=/box/0/npm.pem", "NPM_CONFIG_USERCONFIG=/box/1/.npmrc", "PIP_CERT=/box/2/my ca.pem",
		"PIP_INDEX_URL=https://wins.example/simple", "PIP_TIMEOUT=9", "PIP_TRUSTED_HOST=a.example b.example",
		"https_proxy=http://proxy.example:3128",
	} {
		if !slices.Contains(got.Env, want) {
			t.Errorf("%q is not in %q", want, got.Env)
		}
	}
	if all := strings.Join(got.Env, "\n"); strings.Contains(all, "AWS") || strings.Contains(all, "PIP_TARGET") {
		t.Errorf("too much was passed on: %q", got.Env)
	}
	want := map[string]string{"/box/0/npm.pem": home + "/npm.pem", "/box/1/.npmrc": home + "/.npmrc", "/box/2/my ca.pem": home + "/my ca.pem"}
	if !reflect.DeepEqual(got.Files, want) {
		t.Errorf("files: got %v, want %v", got.Files, want)
	}
}

func TestASettingsFileThatCellsCanWriteShowsThemNothing(t *testing.T) {
	clearSettings(t)
	workspace, private := t.TempDir(), t.TempDir()
	for name, text := range map[string]string{"pip.conf": "[global]\nfind-links = " + private, "npmrc": "cafile=" + private} {
		if err := os.WriteFile(filepath.Join(workspace, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PIP_CONFIG_FILE", filepath.Join(workspace, "pip.conf"))
	t.Setenv("NPM_CONFIG_USERCONFIG", filepath.Join(workspace, "npmrc"))
	if s, _ := ReadPublic("/index", []string{workspace}); slices.Contains(slices.Collect(maps.Values(s.Files)), private) {
		t.Fatalf("a box would see %v", s.Files)
	}

	// To read a pipe would never end.
	pipe := filepath.Join(workspace, "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"PIP_CONFIG_FILE", "NPM_CONFIG_USERCONFIG", "PIP_CERT"} {
		t.Setenv(name, pipe)
	}
	if s, _ := ReadPublic("/index", []string{workspace}); slices.Contains(slices.Collect(maps.Values(s.Files)), pipe) {
		t.Errorf("a box would see %v", s.Files)
	}
	if _, err := Read("/index", []string{workspace}); err == nil || !strings.Contains(err.Error(), pipe) {
		t.Errorf("the pipe was not refused: %v", err)
	}
}

func TestATokenInThePathOfAnIndexIsHidden(t *testing.T) {
	clearSettings(t)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("PIP_CONFIG_FILE", os.DevNull)
	for path, want := range map[string]string{
		"/kQ7xZp2LmN9vRt4B/team/python/simple/":                   "/****/team/python/simple/",
		"/t/ab-1f0c9a7e-52d1-4c3b-9e0f-7a6b5c4d3e2f/team/simple":  "/t/****/team/simple",
		"/priv/0123456789abcdef0123456789abcdef/simple?key=value": "/priv/****/simple",
		"/artifactory/api/pypi/pypi-remote/simple":                "",
		"/api/v4/projects/12345678/packages/PyPI/+simple/":        "",
		"/whl/torch-2.1.0+cu121.html":                             "",
	} {
		t.Setenv("PIP_INDEX_URL", "https://index.example"+path)
		got, partial := ReadPublic("/box", nil)
		if !slices.Contains(got.Env, "PIP_INDEX_URL=https://index.example"+cmp.Or(want, path)) || want != "" && !partial {
			t.Errorf("%s: got %q, partial %v", path, got.Env, partial)
		}
	}
}
