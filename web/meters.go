package web

import (
	"fmt"
	"net/http"

	"github.com/VictoriaMetrics/metrics"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/jupyter"
)

// meters are one server's Prometheus metrics. No label's value comes from a client.
type meters struct {
	set                                                      *metrics.Set
	kernelsStarted, messagesIn, messagesOut, messagesDropped *metrics.Counter
	cellSeconds                                              *metrics.FloatCounter
}

func newMeters() *meters {
	set := metrics.NewSet()
	return &meters{
		set:             set,
		kernelsStarted:  set.NewCounter("kern_kernel_kernels_started_total"),
		messagesIn:      set.NewCounter("kern_kernel_messages_received_total"),
		messagesOut:     set.NewCounter("kern_kernel_messages_sent_total"),
		messagesDropped: set.NewCounter("kern_kernel_messages_dropped_total"),
		cellSeconds:     set.NewFloatCounter("kern_kernel_http_cell_seconds_total"),
	}
}

// watch adds the gauges, which are read when they are scraped.
func (m *meters) watch(kernels *registry, runs *runner) {
	sum := func(name string, value func(*hosted) int) {
		m.set.NewGauge(name, func() (total float64) {
			for _, h := range kernels.list() {
				total += float64(value(h))
			}
			return total
		})
	}
	sum("kern_kernel_kernels", func(*hosted) int { return 1 })
	sum("kern_kernel_kernels_busy", func(h *hosted) int {
		if h.kernel.State() == jupyter.StateBusy {
			return 1
		}
		return 0
	})
	sum("kern_kernel_connections", func(h *hosted) int { return h.hub.connections() })
	sum("kern_kernel_backlog_bytes", func(h *hosted) int { return h.hub.backlog() })
	m.set.NewGauge("kern_kernel_kernels_max", func() float64 { return float64(kernels.config.MaxKernels) })
	m.set.NewGauge("kern_kernel_runs", func() float64 { return float64(runs.count()) })
}

func (m *meters) request(route, outcome string) {
	m.set.GetOrCreateCounter(fmt.Sprintf("kern_kernel_http_requests_total{route=%q,outcome=%q}", route, outcome)).Inc()
}

func (m *meters) kernelStopped(cause string) {
	m.set.GetOrCreateCounter(fmt.Sprintf("kern_kernel_kernels_stopped_total{cause=%q}", cause)).Inc()
}

func (m *meters) cell(result *cellrunner.Result) {
	outcome := "ok"
	if result.Fault != nil {
		outcome = string(result.Fault.Type)
	} else if !result.Success {
		outcome = "error"
	}
	m.set.GetOrCreateCounter(fmt.Sprintf("kern_kernel_http_cells_total{outcome=%q}", outcome)).Inc()
	m.cellSeconds.Add(result.DurationMS / 1000)
}

func (m *meters) serve(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	m.set.WritePrometheus(w)
	metrics.WriteProcessMetrics(w)
	metrics.WriteFDMetrics(w)
	return nil
}
