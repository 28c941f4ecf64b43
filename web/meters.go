package web

import (
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/jupyter"
	"github.com/kern-kernel/kern-kernel/internal/metrics"
	"github.com/kern-kernel/kern-kernel/internal/pool"
)

// No label's value comes from a client, so the number of series is bounded.

const cellSeconds = "kern_kernel_http_cell_seconds_total"

func (s *Server) countRequest(route, outcome string) {
	s.counters.Add(fmt.Sprintf("kern_kernel_http_requests_total{route=%q,outcome=%q}", route, outcome), 1)
}

func (s *Server) countCell(result *cellrunner.Result) {
	s.counters.Add(`kern_kernel_http_cells_total{outcome="`+pool.Outcome(result)+`"}`, 1)
	s.counters.Add(cellSeconds, result.DurationMS/1000)
}

// kernelsOf returns a user's kernels, with those of their sandboxes.
func (s *Server) kernelsOf(user string) []*pool.Kernel {
	return slices.DeleteFunc(s.pool.Stats().Kernels, func(k *pool.Kernel) bool { return k.Owner() != user })
}

func gauges(kernels []*pool.Kernel, sandboxes int) metrics.Samples {
	var busy, connections, backlog int
	for _, k := range kernels {
		if k.State() == jupyter.StateBusy {
			busy++
		}
		connections += k.Hub().Connections()
		backlog += k.Hub().Backlog()
	}
	return metrics.Samples{
		"kern_kernel_sandboxes":     float64(sandboxes),
		"kern_kernel_kernels":       float64(len(kernels)),
		"kern_kernel_kernels_busy":  float64(busy),
		"kern_kernel_connections":   float64(connections),
		"kern_kernel_backlog_bytes": float64(backlog),
	}
}

// serveMetrics tells a user only of their own, and the holder of the server's token of all.
func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", metrics.ContentType)
	if !callerOf(r).Operator {
		gauges(s.kernelsOf(userOf(r)), len(s.pool.Sandboxes(userOf(r)))).Write(w)
		return nil
	}
	stats := s.pool.Stats()
	samples := gauges(stats.Kernels, stats.Sandboxes)
	maps.Copy(samples, metrics.Samples{
		"kern_kernel_kernels_max":             float64(s.config.MaxKernels),
		"kern_kernel_kernels_started_total":   float64(stats.KernelsStarted),
		"kern_kernel_kernels_spare":           float64(stats.SpareKernels),
		"kern_kernel_runs":                    float64(stats.Runs),
		"kern_kernel_messages_received_total": float64(s.channels.Received.Load()),
		"kern_kernel_messages_sent_total":     float64(s.channels.Sent.Load()),
		"kern_kernel_messages_dropped_total":  float64(s.channels.Dropped.Load()),
		cellSeconds:                           0,
	})
	if stats.MemoryLimit > 0 {
		samples["kern_kernel_memory_used_bytes"] = float64(stats.MemoryUsed)
		samples["kern_kernel_memory_limit_bytes"] = float64(stats.MemoryLimit)
		samples["kern_kernel_boxes_crowded_out_total"] = float64(stats.CrowdedOut)
	}
	for cause, count := range stats.KernelsStopped {
		samples[fmt.Sprintf("kern_kernel_kernels_stopped_total{cause=%q}", cause)] = float64(count)
	}
	s.counters.CopyTo(samples)
	samples.Write(w)
	metrics.WriteRuntime(w)
	metrics.WriteProcess(w)
	return nil
}

// serveStatus is Jupyter Server's /api/status, for the caller's kernels.
func (s *Server) serveStatus(w http.ResponseWriter, r *http.Request) error {
	kernels, connections, last := s.kernelsOf(userOf(r)), 0, s.started
	for _, k := range kernels {
		connections += k.Hub().Connections()
		if at := k.LastActivity(); at.After(last) {
			last = at
		}
	}
	writeJSON(w, http.StatusOK, map[string]any{
		"started": s.started.UTC().Format(jupyterTime), "last_activity": last.UTC().Format(jupyterTime),
		"kernels": len(kernels), "connections": connections,
		"keeps_files": s.pool.KeepsFiles(), "keeps_sandboxes": s.config.StateDir != "",
	})
	return nil
}
