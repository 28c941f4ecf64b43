// Package shim embeds the programs that run cells inside a box, and writes them to a folder of the host
// so that a box can mount them. shim/PROTOCOL.md describes what they speak.
package shim

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"errors"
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
//go:embed python/_kern_install.py python/_kern_shim/*.py python/_kern_shim/*/*.py commands/*/* bash/*.sh git/config
//go:embed node/*.js node/*.mjs node/flags.txt node/acorn/acorn.js node/acorn/LICENSE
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

// Unpack returns a folder that holds this build's shims as python/, node/ and bash/, and in commands/ the
// scripts that stand in for installers. It writes the folder if that is missing.
// Each variant gets a copy of its own, so that what one box compiles there reaches no other.
// No process prunes the folder while this one lives.
func Unpack(variant string) (string, error) {
	copies, err := hostdirs.Mounted()
	if err != nil {
		return "", err
	}
	name := sha256.Sum256(append([]byte(variant), digest()...))
	dir := filepath.Join(copies, copyPrefix+hex.EncodeToString(name[:8]))

	inUse.Lock()
	defer inUse.Unlock()
	if old := inUse.folders[dir]; old != nil {
		if isAt(old, dir) {
			return dir, nil
		}
		old.Close() // someone has deleted it
		delete(inUse.folders, dir)
	}
	folder, err := lockShared(dir)
	if errors.Is(err, fs.ErrNotExist) {
		folder, err = write(dir)
	}
	if err != nil {
		return "", err
	}
	inUse.folders[dir] = folder
	markUsed(dir)
	prune(copies)
	if cache, err := hostdirs.Cache(); err == nil { // where the first release keeps its copies
		prune(cache)
	}
	return dir, nil
}

// inUse holds each copy that this process has used, open and locked, until the process ends.
var inUse = struct {
	sync.Mutex
	folders map[string]*os.File
}{folders: map[string]*os.File{}}

// write makes the copy at dir in one step, and returns it locked.
func write(dir string) (*os.File, error) {
	temporary, err := os.MkdirTemp(filepath.Dir(dir), temporaryPrefix)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(temporary)
	writing, err := lockShared(temporary)
	if err != nil {
		return nil, err
	}
	defer writing.Close()
	if err := os.CopyFS(temporary, sources); err != nil {
		return nil, err
	}
	commands, _ := fs.Glob(sources, "commands/*/*") // the pattern is valid
	for _, name := range commands {
		if err := os.Chmod(filepath.Join(temporary, name), 0o755); err != nil {
			return nil, err
		}
	}
	if err := os.Rename(temporary, dir); err != nil && !errors.Is(err, fs.ErrExist) { // or another process was first
		return nil, err
	}
	return lockShared(dir)
}

// NodeFlags returns the options that Node needs to run its shim.
func NodeFlags() []string {
	flags, _ := sources.ReadFile("node/flags.txt") // the build fails without it
	return strings.Fields(string(flags))
}
