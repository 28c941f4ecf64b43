package metrics

import (
	"fmt"
	"io"
	"runtime"
	"runtime/metrics"
	"slices"
)

// maxBuckets is about how many of the runtime's fine buckets a histogram keeps.
const maxBuckets = 30

type sample struct {
	series string
	value  any
}

func writeSamples(w io.Writer, samples []sample) {
	for _, s := range samples {
		writeSample(w, s.series, s.value)
	}
}

// WriteRuntime writes the go_* series.
func WriteRuntime(w io.Writer) {
	for _, names := range [][2]string{
		{"go_sched_latencies_seconds", "/sched/latencies:seconds"},
		{"go_mutex_wait_seconds_total", "/sync/mutex/wait/total:seconds"},
		{"go_gc_mark_assist_cpu_seconds_total", "/cpu/classes/gc/mark/assist:cpu-seconds"},
		{"go_gc_cpu_seconds_total", "/cpu/classes/gc/total:cpu-seconds"},
		{"go_gc_pauses_seconds", "/sched/pauses/total/gc:seconds"},
		{"go_scavenge_cpu_seconds_total", "/cpu/classes/scavenge/total:cpu-seconds"},
		{"go_memlimit_bytes", "/gc/gomemlimit:bytes"},
	} {
		read := []metrics.Sample{{Name: names[1]}}
		metrics.Read(read)
		switch value := read[0].Value; value.Kind() {
		case metrics.KindUint64:
			writeSample(w, names[0], value.Uint64())
		case metrics.KindFloat64:
			writeSample(w, names[0], value.Float64())
		case metrics.KindFloat64Histogram:
			writeSeconds(w, names[0], value.Float64Histogram())
		}
	}

	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	for _, s := range []sample{
		{"alloc_bytes", m.Alloc}, {"alloc_bytes_total", m.TotalAlloc}, {"buck_hash_sys_bytes", m.BuckHashSys},
		{"frees_total", m.Frees}, {"gc_cpu_fraction", m.GCCPUFraction}, {"gc_sys_bytes", m.GCSys},
		{"heap_alloc_bytes", m.HeapAlloc}, {"heap_idle_bytes", m.HeapIdle}, {"heap_inuse_bytes", m.HeapInuse},
		{"heap_objects", m.HeapObjects}, {"heap_released_bytes", m.HeapReleased}, {"heap_sys_bytes", m.HeapSys},
		{"last_gc_time_seconds", seconds(m.LastGC)}, {"lookups_total", m.Lookups}, {"mallocs_total", m.Mallocs},
		{"mcache_inuse_bytes", m.MCacheInuse}, {"mcache_sys_bytes", m.MCacheSys},
		{"mspan_inuse_bytes", m.MSpanInuse}, {"mspan_sys_bytes", m.MSpanSys},
		{"next_gc_bytes", m.NextGC}, {"other_sys_bytes", m.OtherSys},
		{"stack_inuse_bytes", m.StackInuse}, {"stack_sys_bytes", m.StackSys}, {"sys_bytes", m.Sys},
	} {
		writeSample(w, "go_memstats_"+s.series, s.value)
	}
	writeSamples(w, []sample{{"go_cgo_calls_count", runtime.NumCgoCall()}, {"go_cpu_count", runtime.NumCPU()}})

	pauses := slices.Sorted(slices.Values(m.PauseNs[:]))
	for _, quantile := range []float64{0, 0.25, 0.5, 0.75, 1} {
		rank := int(quantile*float64(len(pauses)-1) + 0.5)
		writeSample(w, fmt.Sprintf(`go_gc_duration_seconds{quantile="%g"}`, quantile), seconds(pauses[rank]))
	}
	threads, _ := runtime.ThreadCreateProfile(nil)
	root := runtime.GOROOT() //nolint:staticcheck // it is only a label
	writeSamples(w, []sample{
		{"go_gc_duration_seconds_sum", seconds(m.PauseTotalNs)},
		{"go_gc_duration_seconds_count", m.NumGC},
		{"go_gc_forced_count", m.NumForcedGC},
		{"go_gomaxprocs", runtime.GOMAXPROCS(0)},
		{"go_goroutines", runtime.NumGoroutine()},
		{"go_threads", threads},
		{fmt.Sprintf("go_info{version=%q}", runtime.Version()), 1},
		{fmt.Sprintf("go_info_ext{compiler=%q, GOARCH=%q, GOOS=%q, GOROOT=%q}", runtime.Compiler, runtime.GOARCH, runtime.GOOS, root), 1},
	})
}

func seconds(nanoseconds uint64) float64 { return float64(nanoseconds) / 1e9 }

// writeSeconds writes evenly chosen buckets of up to a second, and one for everything.
func writeSeconds(w io.Writer, name string, h *metrics.Float64Histogram) {
	bounds := slices.IndexFunc(h.Buckets, func(bound float64) bool { return bound > 1 })
	var total uint64
	next, step := 0.0, float64(bounds)/maxBuckets
	for i, count := range h.Counts {
		total += count
		if i+1 < bounds && float64(i) >= next {
			writeSample(w, fmt.Sprintf(`%s_bucket{le="%g"}`, name, h.Buckets[i+1]), total)
			next += step
		}
	}
	writeSample(w, name+`_bucket{le="+Inf"}`, total)
}
