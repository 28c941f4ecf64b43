// Package metrics writes samples in Prometheus' text format. It does no work until it is asked: the
// binary is also each box's first process, and Prometheus' libraries read files as they are loaded.
package metrics

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"sync"
)

// ContentType is the media type of what this package writes.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

// Samples holds a value for each series. A series is a name with its labels, as in `runs{outcome="ok"}`.
type Samples map[string]float64

// Write writes a line for each series, in sorted order.
func (s Samples) Write(w io.Writer) {
	for _, series := range slices.Sorted(maps.Keys(s)) {
		if value := s[series]; value == math.Trunc(value) {
			writeSample(w, series, int64(value))
		} else {
			writeSample(w, series, value)
		}
	}
}

func writeSample(w io.Writer, series string, value any) {
	_, _ = fmt.Fprintln(w, series, value) // it fails only when the scraper has gone
}

// Counters are series that only grow. The zero value is ready, and is safe for concurrent use.
type Counters struct {
	mu     sync.Mutex
	values Samples
}

// Add adds to a series, which starts at zero.
func (c *Counters) Add(series string, amount float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.values == nil {
		c.values = Samples{}
	}
	c.values[series] += amount
}

// CopyTo sets each counter's series in samples.
func (c *Counters) CopyTo(samples Samples) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.Copy(samples, c.values)
}
