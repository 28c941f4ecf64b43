package interpreter

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
)

// FindNode finds Node at path, or on PATH if path is empty, as FindPython does for Python.
func FindNode(ctx context.Context, path string, in Folders) (*Interpreter, error) {
	f := newFinder(language{
		title: "Node", flag: "--node", commands: []string{"node", "nodejs"}, realNames: []string{"node"},
		whereArgs: []string{"-p", "process.execPath"}, whereEnv: []string{"NODE_OPTIONS="},
	}, in)
	program, err := f.locate(ctx, path)
	if err != nil {
		return nil, err
	}
	prefix := prefixOf(program)
	if !f.mayRun(program) {
		header := hostfs.ReadSmall(filepath.Join(prefix, "include", "node", "node_version.h"))
		if major := defined(header, "NODE_MAJOR_VERSION"); major != "" {
			f.Version = major + "." + defined(header, "NODE_MINOR_VERSION") + "." + defined(header, "NODE_PATCH_VERSION")
		}
	} else {
		answer, err := f.probe(ctx, program, "--version")
		if err != nil {
			return nil, err
		}
		f.Version = strings.TrimPrefix(answer, "v")
		if f.Version == answer {
			return nil, f.notIt(f.Path, "it gave no version")
		}
	}
	// A lone program in some bin folder does not make the folder above it an installation.
	// Nor does one that a cell may have put at the top of its folder.
	isInstalled := hostfs.IsDir(filepath.Join(prefix, "lib", "node_modules")) || hostfs.IsDir(filepath.Join(prefix, "include", "node"))
	if isInstalled && f.isWritable(prefix) == f.isWritable(program) {
		f.showPrefix(prefix, program, filepath.Join(prefix, "lib", "node_modules"))
	} else {
		f.showPrefix(program)
	}
	return f.result(program, program)
}
