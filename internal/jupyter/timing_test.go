package jupyter

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

// These tests are about time, so they need no box, and most run on synctest's clock.

type statusRecorder chan string

func (r statusRecorder) Send(_ kernelproto.Channel, m *kernelproto.Message) error {
	var reply struct{ Status string }
	err := json.Unmarshal(m.Content, &reply)
	r <- reply.Status
	return err
}

func TestAFailureThatOutrunsRunAllStillAbortsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := NewUnavailable(&cellrunner.Fault{}, Options{Publish: func([]*kernelproto.Message) {}, Logger: slog.New(slog.DiscardHandler)})
		defer k.Close()
		client, statuses := kernelproto.NewSession(), make(statusRecorder, 5)
		for _, gap := range []time.Duration{burstGap / 2, burstGap / 2, burstGap / 2, 2 * burstGap, 0} {
			k.Handle(kernelproto.Shell, client.New(kernelproto.ExecuteRequest, nil, []byte(`{"code":"1"}`)), statuses)
			time.Sleep(gap)
		}
		if got := fmt.Sprint([]string{<-statuses, <-statuses, <-statuses, <-statuses, <-statuses}); got != "[error aborted aborted aborted error]" {
			t.Fatal(got)
		}
	})
}

func TestTextStaysUnderJupyterServersMessageRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var times []time.Time
		var streams []string
		size := 0
		out := newOutput(kernelproto.NewSession(), func(batch []*kernelproto.Message) {
			mu.Lock()
			defer mu.Unlock()
			for _, m := range batch {
				var content struct{ Name, Text string }
				if err := json.Unmarshal(m.Content, &content); err != nil {
					t.Error(err)
				}
				times, streams, size = append(times, time.Now()), append(streams, content.Name), size+len(content.Text)
			}
		})
		const switches = 50_000
		for range switches {
			out.write(stdout, nil, "o")
			out.write(stderr, nil, "e")
			time.Sleep(200 * time.Microsecond)
		}
		time.Sleep(2 * holdTime)

		mu.Lock()
		defer mu.Unlock()
		if size != 2*switches || strings.Join(streams[:1000], "") != strings.Repeat(stdout+stderr, 500) {
			t.Fatalf("%d bytes arrived, starting with %v", size, streams[:10])
		}
		for i := range times[3000:] {
			if span := times[i+3000].Sub(times[i]); span <= 3*time.Second {
				t.Fatalf("3,000 messages took %v", span)
			}
		}
	})
}

func TestControlIsAnsweredWhileIOPubIsHeldUp(t *testing.T) {
	var stalled atomic.Bool
	resume, stopped := make(chan struct{}), make(chan bool, 1)
	published := map[string][]kernelproto.Type{}
	k := NewUnavailable(&cellrunner.Fault{}, Options{
		SeparateChannels: true, Logger: slog.New(slog.DiscardHandler), OnShutdown: func(restart bool) { stopped <- restart },
		Publish: func(batch []*kernelproto.Message) {
			if stalled.Load() {
				<-resume
			}
			for _, m := range batch {
				published[string(m.Parent)] = append(published[string(m.Parent)], m.Type)
			}
		},
	})
	defer k.Close()
	stalled.Store(true)
	client, statuses := kernelproto.NewSession(), make(statusRecorder, 1)
	want := map[string]string{}
	for kind, types := range map[kernelproto.Type]string{
		kernelproto.KernelInfoRequest: "[status status]",
		kernelproto.InterruptRequest:  "[status status]",
		kernelproto.ShutdownRequest:   "[status shutdown_reply status]",
	} {
		m := client.New(kind, nil, nil)
		want[string(m.Header)] = types
		k.Handle(kernelproto.Control, m, statuses)
		if status := <-statuses; status != "ok" {
			t.Errorf("%s got %s", kind, status)
		}
	}
	close(resume)
	<-stopped
	for range maxUnpublished { // there is room for all only once the three have been published
		k.unpublished <- struct{}{}
	}
	for parent, types := range want {
		if got := fmt.Sprint(published[parent]); got != types {
			t.Errorf("%s published %s", parent, got)
		}
	}
}
