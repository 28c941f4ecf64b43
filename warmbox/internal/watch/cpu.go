package watch

import (
	"bytes"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
)

// CPUTime returns what the box's processes have used, with the children that they have waited for.
func (w *Watchdog) CPUTime() (total time.Duration) {
	for _, pid := range w.procs.Pids() {
		total += w.procs.cpuTime(pid)
	}
	return total
}

func (f *Procfs) cpuTime(pid int) (total time.Duration) {
	const tick, first, end = 10 * time.Millisecond, 11, 15 // utime, stime, cutime and cstime, counted from after the name
	fd := f.open(pid, "stat")
	if fd < 0 {
		return 0
	}
	defer unix.Close(fd)
	f.mu.Lock()
	defer f.mu.Unlock()
	text := f.readAll(fd)
	fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:])
	for i := first; i < min(end, len(fields)); i++ {
		total += time.Duration(parse.LeadingNumber(fields[i])) * tick
	}
	return total
}
