package kernelproto

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"syscall"
)

// maxSocketPath is the longest path that a Unix socket can have on Linux.
const maxSocketPath = 107

func listen(network, address string) (net.Listener, error) {
	if network == "tcp" {
		return net.Listen(network, address)
	}
	if len(address) > maxSocketPath {
		return nil, fmt.Errorf("the path %s is longer than the %d bytes that a socket allows; "+
			"set JUPYTER_RUNTIME_DIR to a shorter folder, or use tcp", address, maxSocketPath)
	}
	if isStaleSocket(address) {
		_ = os.Remove(address) // if it stays, binding says so
	}
	// The file takes the socket's mode, so no other user can connect even for a moment.
	config := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error {
		var chmodErr error
		err := socket.Control(func(fd uintptr) { chmodErr = syscall.Fchmod(int(fd), 0o600) })
		return errors.Join(err, chmodErr)
	}}
	return config.Listen(context.Background(), network, address)
}

// isStaleSocket reports whether path is a socket that a dead process left.
func isStaleSocket(path string) bool {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return false
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		_ = conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}
