package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
)

// script starts a Python program from peers/, which keeps the clock itself. It answers each line, a
// number of samples to take, with a JSON list of seconds.
func (l *lab) script(source string, args ...string) (sampler, error) {
	var in io.WriteCloser
	var out io.Reader
	driver, err := l.start(append([]string{l.python(), "-c", source}, args...), func(cmd *exec.Cmd) (err error) {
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
	finish := func() { // the end of input lets it clear up its boxes and workspace
		_ = in.Close()
		<-driver.alive.Done()
	}
	l.onStop(finish)
	replies := json.NewDecoder(out)
	return func(n int) (samples []float64, err error) {
		_, err = fmt.Fprintln(in, n)
		if err == nil {
			err = replies.Decode(&samples)
		}
		if err != nil {
			finish()
			return nil, context.Cause(driver.alive)
		}
		return samples, nil
	}, nil
}
