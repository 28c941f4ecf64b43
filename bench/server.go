package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/bench/internal/lean"
)

// server is ours or Jupyter's.
type server struct {
	*process
	kernels    string // the route's address, without a scheme
	kernelName string
	header     http.Header
}

func (l *lab) serve(flags ...string) (*server, error) {
	return l.startServer("kern-python", func(port, token string) []string {
		return append([]string{l.binary, "serve", "--listen", "127.0.0.1:" + port, "--token", token, "--python", l.python()}, flags...)
	})
}

func (l *lab) jupyterServer() (*server, error) {
	return l.startServer("python3", func(port, token string) []string {
		return []string{
			l.python(), "-m", "jupyter_server", "--allow-root", "--no-browser", "--ip=127.0.0.1", "--port=" + port,
			"--ServerApp.port_retries=0", "--IdentityProvider.token=" + token,
			"--ZMQChannelsWebsocketConnection.limit_rate=False", // or it would drop answers
		}
	})
}

func (l *lab) startServer(kernelName string, argv func(port, token string) []string) (*server, error) {
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	port, token := strconv.Itoa(ports[0]), rand.Text()
	s := &server{kernels: "127.0.0.1:" + port + "/api/kernels", kernelName: kernelName, header: http.Header{"Authorization": {"token " + token}}}
	s.process, err = l.start(argv(port, token), func(cmd *exec.Cmd) error {
		cmd.Env = append(cmd.Env, "JUPYTER_NO_CONFIG=1") // no server extensions
		cmd.WaitDelay = time.Minute                      // for a thousand kernels to end
		return nil
	})
	return s, err
}

// newKernel returns a kernel's id, and a client that the caller closes.
func (s *server) newKernel() (string, *lean.Client, error) {
	body, err := s.call(http.MethodPost, "", fmt.Sprintf(`{"name":%q}`, s.kernelName))
	var model struct{ ID string }
	if err == nil {
		err = json.Unmarshal(body, &model)
	}
	if err != nil {
		return "", nil, err
	}
	client, err := lean.DialWebSocket(s.alive, "ws://"+s.kernels+"/"+model.ID+"/channels?session_id=bench", s.header)
	return model.ID, client, err
}

func (s *server) deleteKernel(id string) error {
	_, err := s.call(http.MethodDelete, "/"+id, "")
	return err
}

// call waits for the server to listen.
func (s *server) call(method, path, body string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(s.alive, 2*time.Minute)
	defer cancel()
	for {
		request, err := http.NewRequestWithContext(ctx, method, "http://"+s.kernels+path, strings.NewReader(body))
		if err != nil {
			return nil, err
		}
		request.Header = s.header
		response, err := http.DefaultClient.Do(request)
		if errors.Is(err, syscall.ECONNREFUSED) {
			time.Sleep(20 * time.Millisecond)
			continue
		}
		if err != nil {
			return nil, err
		}
		answer, err := io.ReadAll(response.Body)
		err = errors.Join(err, response.Body.Close())
		if response.StatusCode >= 300 {
			return nil, fmt.Errorf("%s /api/kernels%s: %s: %s", method, path, response.Status, tail(string(answer)))
		}
		return answer, err
	}
}
