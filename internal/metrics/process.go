package metrics

import (
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

var processStart = time.Now()

// WriteProcess writes the process_* series. It leaves out those that it cannot read.
func WriteProcess(w io.Writer) {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		system, user := uint64(usage.Stime.Nano()), uint64(usage.Utime.Nano())
		writeSamples(w, []sample{
			{"process_cpu_seconds_system_total", seconds(system)},
			{"process_cpu_seconds_total", seconds(system + user)},
			{"process_cpu_seconds_user_total", seconds(user)},
			{"process_major_pagefaults_total", usage.Majflt},
			{"process_minor_pagefaults_total", usage.Minflt},
		})
	}
	status := readFields("/proc/self/status")
	status.write(w, "process_num_threads", "Threads")
	status.write(w, "process_resident_memory_bytes", "VmRSS")
	writeSample(w, "process_start_time_seconds", processStart.Unix())
	status.write(w, "process_virtual_memory_bytes", "VmSize")
	status.write(w, "process_virtual_memory_peak_bytes", "VmPeak")
	status.write(w, "process_resident_memory_peak_bytes", "VmHWM")
	status.write(w, "process_resident_memory_anon_bytes", "RssAnon")
	status.write(w, "process_resident_memory_file_bytes", "RssFile")
	status.write(w, "process_resident_memory_shared_bytes", "RssShmem")

	transfers := readFields("/proc/self/io")
	transfers.write(w, "process_io_read_bytes_total", "rchar")
	transfers.write(w, "process_io_written_bytes_total", "wchar")
	transfers.write(w, "process_io_read_syscalls_total", "syscr")
	transfers.write(w, "process_io_write_syscalls_total", "syscw")
	transfers.write(w, "process_io_storage_read_bytes_total", "read_bytes")
	transfers.write(w, "process_io_storage_written_bytes_total", "write_bytes")

	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil {
		writeSample(w, "process_max_fds", limit.Cur)
	}
	if open, err := os.ReadDir("/proc/self/fd"); err == nil {
		writeSample(w, "process_open_fds", len(open))
	}
}

// fields are the numbers of a file with lines such as "VmRSS: 12 kB". Sizes are in bytes.
type fields map[string]uint64

func readFields(path string) fields {
	found := fields{}
	data, _ := os.ReadFile(path) // then there are no fields
	for line := range strings.Lines(string(data)) {
		name, text, _ := strings.Cut(line, ":")
		text, inKiB := strings.CutSuffix(strings.TrimSpace(text), " kB")
		value, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			continue
		}
		if inKiB {
			value <<= 10
		}
		found[name] = value
	}
	return found
}

func (f fields) write(w io.Writer, series, name string) {
	if value, ok := f[name]; ok {
		writeSample(w, series, value)
	}
}
