package main

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

var (
	//go:embed peers/image.py
	imageScript string
	//go:embed peers/sandbox.py
	sandboxScript string
)

// kernSandbox is a contender that times kern's own Python API. mode is warm, cold or spare.
func (l *lab) kernSandbox(name, mode string, p pace) contender {
	return l.pythonLibrary(name, mode, p, func() ([]string, error) {
		image, err := l.image()
		return []string{"kern_sandbox", image}, err
	})
}

// pythonLibrary is a contender that peers/sandbox.py times. which gives the script's first two arguments.
func (l *lab) pythonLibrary(name, mode string, p pace, which func() ([]string, error)) contender {
	return contender{name, func() (sampler, error) {
		library, err := which()
		if err != nil {
			return nil, err
		}
		var in io.WriteCloser
		var out io.Reader
		driver, err := l.start([]string{l.python(), "-c", sandboxScript, library[0], library[1], mode, exact(p.pause.Seconds()), strconv.Itoa(p.atOnce)},
			func(cmd *exec.Cmd) (err error) {
				cmd.Env = append(cmd.Environ(), "KERN_KERNEL_BIN="+l.binary, "PYTHONPATH="+l.library)
				in, err = cmd.StdinPipe()
				if err == nil {
					out, err = cmd.StdoutPipe()
				}
				return err
			})
		if err != nil {
			return nil, err
		}
		l.onStop(func() { // the end of input lets it clear up its boxes and workspace
			_ = in.Close()
			<-driver.alive.Done()
		})
		replies := json.NewDecoder(out)
		return func(n int) (samples []float64, err error) {
			_, err = fmt.Fprintln(in, n)
			if err == nil {
				err = replies.Decode(&samples)
			}
			if err != nil {
				_ = in.Close()
				<-driver.alive.Done()
				return nil, context.Cause(driver.alive)
			}
			return samples, nil
		}, nil
	}}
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
