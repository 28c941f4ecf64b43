package installenv

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestSettingsComeFromFilesAndVariables(t *testing.T) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if listed(pathVariables, name) || listed(plainVariables, name) {
			t.Setenv(name, "")
			os.Unsetenv(name)
		}
	}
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

	got := Read("/box")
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
