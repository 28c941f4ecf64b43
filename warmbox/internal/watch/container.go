package watch

import (
	"bytes"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/cgroup"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
)

// leastReserve is for small containers, where a tenth is gone before a kill takes effect.
const leastReserve = 32 << 20

// Level is a container's memory at one moment, in bytes. Used leaves out the caches that the system
// can take back. The zero Level is that of no limit.
type Level struct{ Limit, Used int64 }

// reserve is what is kept free, so that there is time to end a box.
func (l Level) reserve() int64 { return min(max(l.Limit/10, leastReserve), l.Limit/4) }

// margin returns how much more may be used before a box is ended. It is negative once that is due.
func (l Level) margin() int64 { return l.Limit - l.reserve() - l.Used }

// Full reports whether new boxes should wait, once starting more bytes are in use. The gap between this
// and the ending of a box is for those that are running.
func (l Level) Full(starting int64) bool { return l.Limit > 0 && l.margin()-starting < l.reserve() }

// Container is the cgroup whose memory limit holds this program and all its boxes together. It is only
// read. Its files stay open, so that it can be read with no descriptor to spare.
type Container struct{ max, current, stat *os.File }

// OpenContainer returns nil if no cgroup v2 limits this program's memory.
func OpenContainer() (*Container, error) { return openContainer(cgroup.Of("self"), layout.Cgroup) }

// openContainer takes the lowest limit from dir up to top.
func openContainer(dir, top string) (*Container, error) {
	tightest, least := "", int64(0)
	for ; dir != "" && hostfs.Within(dir, top); dir = filepath.Dir(dir) {
		limit := parse.LeadingNumber([]byte(hostfs.ReadSmall(dir + "/memory.max")))
		if limit > 0 && (least == 0 || limit < least) {
			tightest, least = dir, limit
		}
	}
	if tightest == "" {
		return nil, nil
	}
	c := &Container{}
	for name, into := range map[string]**os.File{"max": &c.max, "current": &c.current, "stat": &c.stat} {
		file, err := os.Open(tightest + "/memory." + name)
		if err != nil {
			c.Close()
			return nil, err
		}
		*into = file
	}
	return c, nil
}

// Level reads the limit again too, since a pod can be resized as it runs. It is safe for concurrent use.
func (c *Container) Level() Level {
	var buffer [8 << 10]byte
	read := func(file *os.File) []byte {
		n, _ := unix.Pread(int(file.Fd()), buffer[:], 0) // it fails only once the cgroup has gone
		return buffer[:max(n, 0)]
	}
	limit, current := parse.LeadingNumber(read(c.max)), parse.LeadingNumber(read(c.current))
	return Level{Limit: limit, Used: max(0, current-reclaimable(read(c.stat)))}
}

// reclaimable adds up the caches in a memory.stat. Files in memory are on neither list of file pages.
func reclaimable(stat []byte) (total int64) {
	for line := range bytes.Lines(stat) {
		switch key, value, _ := bytes.Cut(line, []byte(" ")); string(key) {
		case "active_file", "inactive_file", "slab_reclaimable":
			total += parse.LeadingNumber(value)
		}
	}
	return total
}

// Close may not be called while Level or Guard runs.
func (c *Container) Close() {
	for _, file := range []*os.File{c.max, c.current, c.stat} {
		_ = file.Close() // it was only read, and may be nil
	}
}
