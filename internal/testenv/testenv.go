// Package testenv finds the real tools that tests run: `make tools` installs them under .tools.
package testenv

import (
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"syscall"
	"testing"
)

// Root returns the top of the checkout.
func Root() string { return root }

// root is found before a test can change the current folder. With -trimpath, this file's path is not known.
var root = func() string {
	dir, _ := os.Getwd()
	if _, file, _, _ := runtime.Caller(0); filepath.IsAbs(file) {
		dir = filepath.Dir(file)
	}
	for ; len(dir) > 1; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Tool returns the path of a file under .tools, and fails the test if it is missing.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(), ".tools", name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v; run `make tools` first", err)
	}
	return path
}

// Engines returns those of two engines that t runs on. A test of isolation or of faults gets both, as
// does every test under FULL_MATRIX=1. Any other gets one, which its name chooses.
func Engines[E any](t testing.TB, both ...E) []E {
	guards := regexp.MustCompile(`Isolation|Escape|Hostile|Fault|Cannot|Guard|Root|Refus`)
	if os.Getenv("FULL_MATRIX") != "" || guards.MatchString(t.Name()) {
		return both
	}
	turn := crc32.ChecksumIEEE([]byte(t.Name())) % 2
	return both[turn : turn+1]
}

// Slow skips t under -short, as in `make test`. CI runs it.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("it is slow")
	}
}

// FreePort returns a loopback port that the system gives to nobody else until t ends. It stays bound but
// does not listen, so a server with SO_REUSEADDR, as Go's are, can take it.
func FreePort(t testing.TB) int {
	t.Helper()
	holder, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Close(holder) })
	reuseErr := syscall.SetsockoptInt(holder, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	bindErr := syscall.Bind(holder, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	address, err := syscall.Getsockname(holder)
	bound, ok := address.(*syscall.SockaddrInet4)
	if err := errors.Join(reuseErr, bindErr, err); err != nil || !ok {
		t.Fatalf("cannot hold a port: %v", err)
	}
	return bound.Port
}

// Kern returns the real kern binary. It sits beside Python, where the kern engine looks for it.
func Kern(t testing.TB) string { return Tool(t, "venv/bin/kern") }

// Python returns an interpreter that has IPython, numpy, pandas and matplotlib.
func Python(t testing.TB) string { return Tool(t, "venv/bin/python") }

// Node returns the oldest supported Node.
func Node(t testing.TB) string { return Tool(t, "node-oldest/bin/node") }
