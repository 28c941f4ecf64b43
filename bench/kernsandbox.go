package main

import (
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

var (
	//go:embed peers/image.py
	imageScript string
	//go:embed peers/sandbox.py
	sandboxScript string
)

// The ways to use kern-sandbox, as the table shows them.
const (
	sandboxPeer = "kern-sandbox"
	sparePeer   = "kern-sandbox, prewarmed"
)

// kernSandbox is a contender that times kern's own Python API.
func (l *lab) kernSandbox(name, work string, spares int, p pace) contender {
	return l.onLibrary(name, "kern_sandbox", work, p, func() (arguments, error) {
		image, err := l.image()
		return arguments{"image": image, "prewarm": spares}, err
	})
}

// image returns the name of an image of the interpreter, which is loaded into the private cache once.
func (l *lab) image() (string, error) {
	python, err := l.output(l.python(), "-c", "import os, sys; print(os.path.realpath(sys.executable), sys.version)")
	if err != nil {
		return "", err
	}
	tag := fmt.Sprintf("%.6x", sha256.Sum256([]byte(python+imageScript)))
	name := "bench-python:" + tag
	loaded, err := l.output(l.tool("venv/bin/kern"), "images", "--json")
	if err != nil || strings.Contains(loaded, tag) {
		return name, err
	}
	archive := filepath.Join(l.scratch, "image.tar")
	if _, err := l.output(l.python(), "-c", imageScript, name, archive); err != nil {
		return "", err
	}
	_, err = l.output(l.tool("venv/bin/kern"), "load", "-i", archive)
	return name, err
}

// barePython returns our side's match for that image: the same interpreter with no packages, and with
// the same kern beside it.
func (l *lab) barePython() (string, error) {
	dir := filepath.Join(l.scratch, "bare")
	python := filepath.Join(dir, "bin", "python")
	if _, err := os.Stat(python); !errors.Is(err, fs.ErrNotExist) {
		return python, err
	}
	if _, err := l.output(l.python(), "-m", "venv", "--without-pip", dir); err != nil {
		return "", err
	}
	return python, os.Symlink(l.tool("venv/bin/kern"), filepath.Join(dir, "bin", "kern"))
}
