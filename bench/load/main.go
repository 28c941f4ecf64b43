// Command load holds many kernels on one `kern-kernel serve`, keeps clients busy on some, checks every
// message, and prints what it cost. It starts the server itself, on loopback, and exits 1 if a check fails.
//
//	make build && go run ./bench/load
//	go run ./bench/load -stopped 10000
package main

import (
	"bufio"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// maxKernelBytes is the host memory that an idle kernel may cost.
const maxKernelBytes = 1_000_000

func main() {
	var size size
	binary := flag.String("binary", "bin/kern-kernel", "the kern-kernel to measure; arguments after -- go to its serve")
	flag.IntVar(&size.kernels, "kernels", 200, "live kernels, each with a client that only listens")
	flag.IntVar(&size.clients, "clients", 50, "busy clients, two to a kernel")
	flag.IntVar(&size.cells, "cells", 400, "cells that each busy client runs")
	stopped := flag.Int("stopped", 0, "measure sandboxes instead: this many stopped ones, and -kernels that run")
	flag.Parse()
	var err error
	if *stopped > 0 {
		err = runSandboxes(*binary, flag.Args(), *stopped, size.kernels)
	} else {
		err = runKernels(*binary, flag.Args(), size)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "load:", err)
		os.Exit(1)
	}
}

func runKernels(binary string, flags []string, size size) error {
	if size.clients < 1 || size.cells < 1 || size.clients > 2*size.kernels {
		return errors.New("give at least one client and one cell, and a kernel for every two clients")
	}
	return withServer(binary, flags, size.kernels, func(s server) error {
		figures, err := measure(s, size)
		if err != nil {
			return err
		}
		figures.print(os.Stdout)
		if figures.bytesPerKernel >= maxKernelBytes {
			return errors.New("an idle kernel costs the server 1 MB or more")
		}
		return nil
	})
}

func runSandboxes(binary string, flags []string, stopped, running int) error {
	state, err := os.MkdirTemp("", "load")
	if err != nil {
		return err
	}
	defer os.RemoveAll(state)
	return withServer(binary, append([]string{"--state-dir", state}, flags...), running, func(s server) error {
		figures, err := measureSandboxes(s, stopped, running)
		if err != nil {
			return err
		}
		figures.print(os.Stdout)
		return figures.missedTargets()
	})
}

func withServer(binary string, flags []string, kernels int, use func(server) error) error {
	token := rand.Text()
	serve := exec.Command(binary, append([]string{"serve", "--listen", "127.0.0.1:0", "--shell", "plain", "--prewarm", "0",
		"--log-level", "warn", "--max-kernels", strconv.Itoa(kernels)}, flags...)...)
	serve.Env, serve.Stderr = append(os.Environ(), "KERN_KERNEL_TOKEN="+token), os.Stderr
	serve.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	out, err := serve.StdoutPipe()
	if err != nil {
		return err
	}
	if err := serve.Start(); err != nil {
		return fmt.Errorf("%w; run `make build` first", err)
	}
	line, _ := bufio.NewReader(out).ReadString('\n') // a server that fails has said why on stderr
	_, address, found := strings.Cut(strings.TrimSuffix(line, "/ui/\n"), "http://")
	if !found {
		return errors.Join(errors.New("the server did not start"), serve.Process.Kill(), serve.Wait())
	}
	return errors.Join(use(server{address, token}), serve.Process.Signal(syscall.SIGTERM), serve.Wait())
}
