package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/router"
)

// lastCall is how long a draining router still takes requests, and tells each client to connect anew.
const lastCall = time.Second

// open returns the listener and its URL.
func (o *options) open() (net.Listener, string, error) {
	address := o.listen
	if _, err := strconv.ParseUint(address, 10, 16); err == nil {
		address = "127.0.0.1:" + address
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, "", fmt.Errorf("%w; choose another address with --listen, like 127.0.0.1:8888", err)
	} else if o.tlsCert == "" {
		return listener, "http://" + listener.Addr().String(), nil
	}
	pair, err := tls.LoadX509KeyPair(o.tlsCert, o.tlsKey)
	if err != nil {
		listener.Close()
		return nil, "", fmt.Errorf("--tls-cert and --tls-key cannot be used: %w", err)
	}
	secure := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	return tls.NewListener(listener, secure), "https://" + listener.Addr().String(), nil
}

func (o *options) serve(ctx context.Context) error {
	listener, address, err := o.open()
	if err != nil {
		return err
	}
	handler := router.New(o.users, o.log)
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(o.log.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	failed := make(chan error, 2)
	go func() { failed <- server.Serve(listener) }()
	go func() { // the workers are needed until the process ends
		workers, err := o.connect(context.WithoutCancel(ctx))
		if err != nil {
			failed <- err
			return
		}
		handler.Start(workers)
		o.log.Info("serving", "url", address, "version", version)
		fmt.Printf("The page is at %s/ui/\n", address)
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	o.log.Info("shutting down")
	draining, stop := context.WithTimeout(context.WithoutCancel(ctx), o.drain)
	defer stop()
	handler.BeginDrain()
	time.Sleep(min(lastCall, o.drain))
	listener.Close()
	go handler.CloseLinks(draining)
	_ = server.Shutdown(draining) // what is left is cut off
	handler.CloseLinks(draining)
	return nil
}
