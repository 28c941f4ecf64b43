package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/internal/jsonio"
	"github.com/kern-kernel/kern-kernel/internal/link"
	"github.com/kern-kernel/kern-kernel/internal/signals"
	"github.com/kern-kernel/kern-kernel/warmbox"
	"github.com/kern-kernel/kern-kernel/web"
)

func init() { register(newPrivateCommand) }

// privateOrder is the line that a library writes to its server's stdin.
type privateOrder struct {
	Caller  int             `json:"caller"`
	Options json.RawMessage `json:"options"`
	// Python and Node are the caller's own.
	Python string `json:"python"`
	Node   string `json:"node"`
	// Check asks only whether the options can be used.
	Check bool `json:"check"`
}

func newPrivateCommand() *cobra.Command {
	return &cobra.Command{
		Use: "private", Short: "Serve one sandbox to the library that started this process", Hidden: true, Args: cobra.NoArgs,
		Long: `Private is what the libraries start when they have no url. It reads one line of options, answers with
a socket and a token, and ends with its caller or its input. docs/link-protocol.md describes the lines.`,
		Example: `  echo '{"options": {"memory_mb": 256}, "check": true}' | kern-kernel private`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := cmd.OutOrStdout()
			err := servePrivately(cmd.Context(), bufio.NewReader(cmd.InOrStdin()), out)
			if err == nil {
				return nil
			}
			problem := cmp.Or(link.ProblemOf(err), &link.Problem{Message: link.Reword(err.Error()), Reason: "bad_request"})
			_ = jsonio.WriteLine(out, map[string]any{"error": problem}) // it fails only when the library has gone
			return exitWith(exitFailed)
		},
	}
}

// policy takes no variable but the engine's, so that none can widen a box behind the caller's back.
func (order *privateOrder) policy() (cellrunner.Config, error) {
	options, err := link.ParseOptions(order.Options)
	if err != nil {
		return cellrunner.Config{}, err
	}
	policy, err := options.Policy()
	policy.Engine = cmp.Or(policy.Engine, warmbox.Engine(os.Getenv(variableOf("engine"))))
	if policy.Image == "" {
		policy.Python, policy.Node = cmp.Or(policy.Python, order.Python), cmp.Or(policy.Node, order.Node)
	}
	if err == nil && !order.Check && policy.Workspace != "" {
		policy.Workspace, err = link.MakeWorkspace(policy.Workspace)
	}
	return policy, err
}

func servePrivately(ctx context.Context, in *bufio.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancel(signals.Watch(ctx, signals.Policy{}))
	defer cancel()
	var order privateOrder
	if line, _ := in.ReadBytes('\n'); json.Unmarshal(line, &order) != nil || order.Caller <= 0 {
		return errors.New("this command is for the libraries, which write it a line of JSON; people use `kern-kernel serve`")
	}
	policy, err := order.policy()
	if err != nil {
		return err
	} else if order.Check {
		return jsonio.WriteLine(out, struct{}{})
	}
	// A fork of the caller keeps stdin open, and an exec keeps its process id, so both are watched.
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, in)
	}()
	go func() {
		defer cancel()
		signals.AwaitExit(order.Caller)
	}()

	folder, err := hostdirs.NewScratch("private")
	if err != nil {
		return err
	}
	defer func() { _ = folder.Remove() }() // a later start removes what is left
	listener, address, err := listenIn(folder.Path)
	if err != nil {
		return err
	}
	defer listener.Close()
	handler, err := web.New(ctx, web.Config{Sandbox: policy, Private: true, MaxKernels: 1024, MaxRuns: 256, MaxUpload: 1 << 50, Version: version})
	if err != nil {
		return err
	}
	defer handler.Close()
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ConnState: oneThreadUntilCallsOverlap()}
	defer server.Close()
	go func() {
		defer cancel()
		_ = server.Serve(listener) // the library's next call says that it has gone
	}()
	if err := jsonio.WriteLine(out, map[string]string{"socket": address, "token": handler.Token()}); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// oneThreadUntilCallsOverlap saves waking a second thread at each step of a lone call. A library has one
// link that takes no calls, and opens another for each call under way.
func oneThreadUntilCallsOverlap() func(net.Conn, http.ConnState) {
	if os.Getenv("GOMAXPROCS") != "" {
		return nil
	}
	runtime.GOMAXPROCS(1)
	var links atomic.Int64
	return func(_ net.Conn, state http.ConnState) {
		if state == http.StateHijacked && links.Add(1) == 3 {
			runtime.SetDefaultGOMAXPROCS()
		}
	}
}

// listenIn makes a socket in a folder. A socket's address is short, so a long path goes by way of a descriptor.
func listenIn(dir string) (_ net.Listener, address string, err error) {
	const maxAddress = 107
	address = filepath.Join(dir, "socket")
	if len(address) > maxAddress {
		fd, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0) // which stays open until the process ends
		if err != nil {
			return nil, "", err
		}
		address = fmt.Sprintf("/proc/%d/fd/%d/socket", os.Getpid(), fd)
	}
	listener, err := net.Listen("unix", address)
	return listener, address, err
}
