package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// forgetfulStore lets cells ask for grants, and records none.
type forgetfulStore struct{}

func (forgetfulStore) Load() ([]cellrunner.StoredGrant, []string) { return nil, nil }
func (forgetfulStore) Add(cellrunner.StoredGrant, bool) error     { return nil }
func (forgetfulStore) Review() (string, func() (string, error), error) {
	return "", nil, errors.ErrUnsupported
}

func grantTime(l *lab) ([]row, error) {
	data, err := l.folder()
	if err != nil {
		return nil, err
	}
	file := filepath.Join(data, "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		return nil, err
	}
	port, err := l.serveZeros()
	if err != nil {
		return nil, err
	}
	var rows []row
	for _, g := range []struct{ kind, value, use string }{
		{"read", data, fmt.Sprintf("open(%q).close()", file)},
		{"connect", "localhost:" + port, "import socket; socket.create_connection(('localhost', " + port + ")).close()"},
	} {
		first := func(engine warmbox.Engine) contender {
			return contender{string(engine), func() (sampler, error) {
				return each(func(int) (time.Duration, error) { return l.firstGrant(engine, g.kind+" "+g.value, g.use) }), nil
			}}
		}
		f, err := l.race(schedule{11, 1}, first(kern), first(builtin))
		if err != nil {
			return nil, err
		}
		work := "Live `" + g.kind + "` grant"
		rows = append(rows, row{work, f[kern], figure{}, below, 0.05}, row{work + onBuiltin, f[builtin], figure{}, below, 0.05})
	}
	return rows, nil
}

// firstGrant times a grant in a new kernel, where the code that uses it must fail before and work after.
func (l *lab) firstGrant(engine warmbox.Engine, grant, use string) (time.Duration, error) {
	sandbox, err := l.openSandbox(cellrunner.Config{Engine: engine, GrantStore: forgetfulStore{}})
	if err != nil {
		return 0, err
	}
	defer sandbox.Close()
	k, err := sandbox.NewKernel(cellrunner.KernelOptions{})
	if err != nil {
		return 0, err
	}
	if _, err := l.printed(k, use); err == nil {
		return 0, fmt.Errorf("%q worked with no grant", use)
	}
	start := time.Now()
	if _, err := l.printed(k, "%kern allow "+grant); err != nil {
		return 0, err
	}
	took := time.Since(start)
	_, err = l.printed(k, use)
	return took, err
}

// printed runs a cell that must succeed, and answers "once" to its questions.
func (l *lab) printed(k *cellrunner.Kernel, code string) (string, error) {
	once := func(context.Context, cellrunner.Prompt) (string, error) { return "once", nil }
	result, err := k.Run(l.ctx, cellrunner.Cell{Code: code, Input: once})
	if err != nil {
		return "", err
	}
	if !result.Success {
		return "", result.Failure()
	}
	return strings.TrimSpace(result.Stdout), nil
}

const (
	downloadSize = 1e9
	// downloadCode takes a port and a size.
	downloadCode = `
import socket
with socket.create_connection(("127.0.0.1", %s)) as server:
    server.sendall(b"%d\n")
    buffer, total = bytearray(1 << 20), 0
    while count := server.recv_into(buffer):
        total += count
print(total)`
)

func download(l *lab) ([]row, error) {
	port, err := l.serveZeros()
	if err != nil {
		return nil, err
	}
	through := func(name string, config cellrunner.Config) contender {
		return contender{name, func() (sampler, error) {
			k, err := l.openKernel(config)
			return each(func(int) (time.Duration, error) {
				start := time.Now()
				total, err := l.printed(k, fmt.Sprintf(downloadCode, port, int(downloadSize)))
				if err == nil && total != strconv.Itoa(downloadSize) {
					err = fmt.Errorf("%s bytes arrived", total)
				}
				return time.Since(start), err
			}), err
		}}
	}
	const direct, work = "direct", "1 GB through `connect`"
	allow := []string{"connect=localhost:" + port}
	f, err := l.race(schedule{3, 1},
		through(kern, cellrunner.Config{Engine: kern, Allow: allow}), through(builtin, cellrunner.Config{Engine: builtin, Allow: allow}),
		through(direct, cellrunner.Config{Engine: kern, Network: true}))
	// The target is half of the direct speed or 500 MB/s, whichever is less.
	target := max(2*f[direct].value, downloadSize/500e6)
	return []row{{work, f[kern], f[direct], below, target}, {work + onBuiltin, f[builtin], f[direct], below, target}}, err
}

// serveZeros returns a loopback port that sends a client as many bytes as it asks for.
func (l *lab) serveZeros() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	l.onStop(func() { listener.Close() })
	go func() {
		zeros := make([]byte, 1<<20)
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			sendZeros(conn, zeros)
			conn.Close()
		}
	}()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, err
}

func sendZeros(conn io.ReadWriter, zeros []byte) {
	var left int
	_, err := fmt.Fscanln(conn, &left)
	for ; err == nil && left > 0; left -= len(zeros) {
		_, err = conn.Write(zeros[:min(left, len(zeros))])
	}
}
