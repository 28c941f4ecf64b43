package web

import (
	"fmt"
	"net/http"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/jupyter"
	"github.com/kern-kernel/kern-kernel/internal/metrics"
)

// No label's value comes from a client, so the number of series is bounded.

const cellSeconds = "kern_kernel_http_cell_seconds_total"

func (s *Server) countRequest(route, outcome string) {
	s.counters.Add(fmt.Sprintf("kern_kernel_http_requests_total{route=%q,outcome=%q}", route, outcome), 1)
}

func (s *Server) countCell(result *cellrunner.Result) {
	outcome := "ok"
	if result.Fault != nil {
		outcome = string(result.Fault.Type)
	} else if !result.Success {
		outcome = "error"
	}
	s.counters.Add(fmt.Sprintf("kern_kernel_http_cells_total{outcome=%q}", outcome), 1)
	s.counters.Add(cellSeconds, result.DurationMS/1000)
}

func (s *Server) serveMetrics(w http.ResponseWriter, _ *http.Request) error {
	kernels, stats := s.pool.List(), s.pool.Stats()
	var busy, connections, backlog int
	for _, k := range kernels {
		if k.State() == jupyter.StateBusy {
			busy++
		}
		connections += k.Hub().Connections()
		backlog += k.Hub().Backlog()
	}
	samples := metrics.Samples{
		"kern_kernel_kernels":                 float64(len(kernels)),
		"kern_kernel_kernels_busy":            float64(busy),
		"kern_kernel_kernels_max":             float64(s.config.MaxKernels),
		"kern_kernel_kernels_started_total":   float64(stats.KernelsStarted),
		"kern_kernel_runs":                    float64(stats.Runs),
		"kern_kernel_connections":             float64(connections),
		"kern_kernel_backlog_bytes":           float64(backlog),
		"kern_kernel_messages_received_total": float64(s.channels.Received.Load()),
		"kern_kernel_messages_sent_total":     float64(s.channels.Sent.Load()),
		"kern_kernel_messages_dropped_total":  float64(s.channels.Dropped.Load()),
		cellSeconds:                           0,
	}
	for cause, count := range stats.KernelsStopped {
		samples[fmt.Sprintf("kern_kernel_kernels_stopped_total{cause=%q}", cause)] = float64(count)
	}
	s.counters.CopyTo(samples)

	w.Header().Set("Content-Type", metrics.ContentType)
	samples.Write(w)
	metrics.WriteRuntime(w)
	metrics.WriteProcess(w)
	return nil
}
