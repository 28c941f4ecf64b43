package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/bench/internal/lean"
)

func webSocketCell(l *lab) ([]row, error) {
	const peer = "Jupyter Server with ipykernel"
	serve := func(shell string) contender {
		return l.onServer(shell, "kern-python", func(port, token string) []string {
			return []string{l.binary, "serve", "--listen", "127.0.0.1:" + port, "--token", token, "--python", l.python(), "--shell", shell, "--engine", kern}
		})
	}
	f, err := l.race(schedule{10, 25}, serve(plain), serve(ipython),
		l.onServer(peer, "python3", func(port, token string) []string {
			return []string{
				l.python(), "-m", "jupyter_server", "--allow-root", "--no-browser", "--ip=127.0.0.1", "--port=" + port,
				"--ServerApp.port_retries=0", "--IdentityProvider.token=" + token,
				"--ZMQChannelsWebsocketConnection.limit_rate=False", // or it would drop answers
			}
		}))
	return []row{
		{"Small cell over WebSocket, `plain`", f[plain], f[peer], ahead, 10},
		{"Small cell over WebSocket, `ipython`", f[ipython], f[peer], ahead, 10},
	}, err
}

// onServer is a contender that starts a server and runs small cells on one of its kernels.
func (l *lab) onServer(name, kernelName string, argv func(port, token string) []string) contender {
	return contender{name, func() (sampler, error) {
		ports, err := freePorts(1)
		if err != nil {
			return nil, err
		}
		port, token := strconv.Itoa(ports[0]), rand.Text()
		server, err := l.start(argv(port, token), func(cmd *exec.Cmd) error {
			cmd.Env = append(cmd.Env, "JUPYTER_NO_CONFIG=1") // no server extensions
			return nil
		})
		if err != nil {
			return nil, err
		}
		kernels, header := "127.0.0.1:"+port+"/api/kernels", http.Header{"Authorization": {"token " + token}}
		id, err := createKernel(server.alive, "http://"+kernels, header, kernelName)
		if err != nil {
			return nil, err
		}
		client, err := lean.DialWebSocket(server.alive, "ws://"+kernels+"/"+id+"/channels?session_id=bench", header)
		if err != nil {
			return nil, err
		}
		l.onStop(client.Close)
		return each(func(i int) (time.Duration, error) { return runSmall(client, i) }), nil
	}}
}

// createKernel waits for the server to listen.
func createKernel(ctx context.Context, url string, header http.Header, name string) (id string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(fmt.Sprintf(`{"name":%q}`, name)))
		if err != nil {
			return "", err
		}
		request.Header = header
		response, err := http.DefaultClient.Do(request)
		if errors.Is(err, syscall.ECONNREFUSED) {
			time.Sleep(20 * time.Millisecond)
			continue
		}
		if err != nil {
			return "", err
		}
		var model struct{ ID, Message string }
		err = errors.Join(json.NewDecoder(response.Body).Decode(&model), response.Body.Close())
		if response.StatusCode != http.StatusCreated {
			return "", fmt.Errorf("creating a kernel: %s: %s", response.Status, model.Message)
		}
		return model.ID, err
	}
}
