package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const notebookWork = "`run`, 200 cells, "

func notebookRun(l *lab) ([]row, error) {
	const peer = "`jupyter execute`"
	f, err := l.race(schedule{3, 1}, l.ourRun(plain, plain, 200), l.ourRun(ipython, ipython, 200),
		l.onNotebook(peer, 200, func(in, out string) []string {
			return []string{l.tool("venv/bin/jupyter"), "execute", "--kernel_name=python3", "--output=" + out, in}
		}))
	if err != nil {
		return nil, err
	}
	papermill, err := once(l.onNotebook("papermill", 200, func(in, out string) []string {
		return []string{l.python(), "-m", "papermill", "--no-progress-bar", "--kernel", "python3", in, out}
	}))
	return []row{
		{notebookWork + "`plain`", f[plain], papermill, ahead, 8},
		{notebookWork + "`plain`", f[plain], f[peer], ahead, 0},
		{notebookWork + "IPython", f[ipython], papermill, ahead, 8},
		{notebookWork + "IPython", f[ipython], f[peer], ahead, 0},
	}, err
}

func (l *lab) ourRun(name, shell string, cells int) contender {
	return l.onNotebook(name, cells, func(in, out string) []string {
		return []string{l.binary, "run", in, "-o", out, "--python", l.python(), "--shell", shell, "--engine", kern}
	})
}

// onNotebook is a contender that times a whole command, from its start to its exit.
func (l *lab) onNotebook(name string, cells int, argv func(in, out string) []string) contender {
	return contender{name, func() (sampler, error) {
		dir, err := l.folder()
		if err != nil {
			return nil, err
		}
		in, out := filepath.Join(dir, "in.ipynb"), filepath.Join(dir, "out.ipynb")
		return each(func(int) (time.Duration, error) {
			start := time.Now()
			if _, err := l.output(argv(in, out)...); err != nil {
				return 0, err
			}
			took := time.Since(start)
			if err := checkNotebook(out, cells); err != nil {
				return 0, err
			}
			return took, os.Remove(out)
		}), writeNotebook(in, cells)
	}}
}

func writeNotebook(path string, count int) error {
	type object = map[string]any
	cells := make([]object, count)
	for i := range cells {
		code, _ := smallCode(i)
		cells[i] = object{"cell_type": "code", "id": "cell-" + strconv.Itoa(i), "source": code, "metadata": object{}, "execution_count": nil, "outputs": []any{}}
	}
	data, err := json.Marshal(object{
		"nbformat": 4, "nbformat_minor": 5, "cells": cells,
		"metadata": object{"kernelspec": object{"name": "python3", "display_name": "Python 3", "language": "python"}},
	})
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

func checkNotebook(path string, count int) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var notebook struct {
		Cells []struct {
			Outputs []struct{ Data map[string][]string }
		}
	}
	if err := json.Unmarshal(data, &notebook); err != nil {
		return err
	}
	if len(notebook.Cells) != count {
		return fmt.Errorf("the output has %d cells of %d", len(notebook.Cells), count)
	}
	for i, cell := range notebook.Cells {
		if _, want := smallCode(i); len(cell.Outputs) != 1 || strings.Join(cell.Outputs[0].Data["text/plain"], "") != want {
			return fmt.Errorf("cell %d should give %s, but gave %v", i, want, cell.Outputs)
		}
	}
	return nil
}
