// Package boxtest holds the helpers that the tests of warmbox and its internal packages share.
package boxtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Patience is how long a test waits for what must happen.
const Patience = 90 * time.Second

// Must returns value, and panics on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Fataler is what testing.TB and rapid.T share.
type Fataler interface {
	Helper()
	Fatal(args ...any)
}

// RequireOK ends the test on an error.
func RequireOK(t Fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// PutFile writes an executable file and the folders above it, and returns path.
func PutFile(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

// PutLink makes a symbolic link and the folders above it, and returns path.
func PutLink(t testing.TB, path, to string) string {
	t.Helper()
	RequireOK(t, os.MkdirAll(filepath.Dir(path), 0o755))
	RequireOK(t, os.Symlink(to, path))
	return path
}

// WantText fails the test unless got is want.
func WantText(t testing.TB, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// WantError fails the test unless err holds each of words.
func WantError(t testing.TB, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got error %v, want one with %q", err, word)
		}
	}
}

// Eventually waits until holds is true.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// MustPass runs a test program, which must pass at least one test.
func MustPass(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if said, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(said), "--- PASS") {
		t.Fatalf("%v\n%s", err, said)
	}
}

// RanWithoutCapabilities serves a test of a closed folder, which is open to root. For root it runs t
// again as a user with no capabilities, and returns true.
func RanWithoutCapabilities(t *testing.T) bool {
	if os.Geteuid() != 0 {
		return false
	}
	cmd := exec.CommandContext(t.Context(), Must(os.Executable()), "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: 1, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: 1, Size: 1}},
	}
	MustPass(t, cmd)
	return true
}
