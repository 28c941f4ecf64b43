package jupyter

import (
	"context"
	"math"
	"os"
	"runtime"
	"sync"
	"time"
)

// cpuMeter turns a box's CPU time into its load since the last reading.
type cpuMeter struct {
	mu   sync.Mutex
	used time.Duration
	at   time.Time
}

// percent counts one busy core as 100. The first reading is zero, as is one after processes have gone.
func (m *cpuMeter) percent(used time.Duration) (load float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if !m.at.IsZero() && used > m.used && now.After(m.at) {
		load = 100 * float64(used-m.used) / float64(now.Sub(m.at))
	}
	m.used, m.at = used, now
	return min(load, 100*float64(runtime.NumCPU()))
}

// usage answers jupyter-resource-usage. The box stands for the host, so that the panel's total is its limit.
func (k *Kernel) usage(context.Context, *request) (object, error) {
	status := k.runner.Status()
	used, limit := int(status.Usage.Memory), int(status.Limits.Memory)
	cores := float64(runtime.NumCPU())
	if status.Limits.CPUsBy != "" {
		cores = min(cores, status.Limits.CPUs)
	}
	load, free := k.cpu.percent(status.Usage.CPUTime), max(0, limit-used)
	content := okReply().text("hostname", "sandbox").number("pid", os.Getpid()).
		decimal("kernel_cpu", load).number("kernel_memory", used).number("cpu_count", int(math.Ceil(cores)))
	if share := load / cores; share >= 0.1 { // the panel would show a bare 0
		content = content.decimal("host_cpu_percent", share)
	}
	return content.begin("host_virtual_memory").number("total", limit).number("used", used).number("active", used).
		number("available", free).number("free", free).number("inactive", 0).number("wired", 0).
		decimal("percent", 100*float64(used)/float64(max(1, limit))).end(), nil
}
