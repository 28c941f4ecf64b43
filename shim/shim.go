// Package shim embeds the programs that run cells inside a box, and writes them to the host's cache
// so that a box can mount them. docs/shim-protocol.md describes what they speak.
package shim

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
)

// The patterns name each level, to leave out tests and bytecode.
//
//go:embed python/_kern_shim/*.py python/_kern_shim/*/*.py
//go:embed node/*.js node/flags.txt
var sources embed.FS

var digest = sync.OnceValue(func() []byte {
	sum := sha256.New()
	_ = fs.WalkDir(sources, ".", func(name string, _ fs.DirEntry, _ error) error {
		data, _ := sources.ReadFile(name) // a folder has none
		fmt.Fprintf(sum, "%s %d\n", name, len(data))
		sum.Write(data)
		return nil
	})
	return sum.Sum(nil)
})

// Unpack returns a folder that holds this build's shims as python/ and node/, writing it if it is
// missing. Each variant gets a copy of its own, so that what one box compiles there reaches no other.
func Unpack(variant string) (string, error) {
	cache, err := hostdirs.Cache()
	if err != nil {
		return "", err
	}
	name := sha256.Sum256(append([]byte(variant), digest()...))
	dir := filepath.Join(cache, "shim-"+hex.EncodeToString(name[:8]))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	draft, err := os.MkdirTemp(cache, "draft-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draft)
	if err := os.CopyFS(draft, sources); err != nil {
		return "", err
	}
	if err := os.Rename(draft, dir); err != nil {
		if _, statErr := os.Stat(dir); statErr != nil { // otherwise another process was first
			return "", err
		}
	}
	return dir, nil
}

// NodeFlags returns the options that Node needs to run its shim.
func NodeFlags() []string {
	flags, _ := sources.ReadFile("node/flags.txt") // the build fails without it
	return strings.Fields(string(flags))
}
