// Package units reads and writes sizes and durations as people type them in flags and directives.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const sizeSuffixes = "kmgt"

// ParseSize reads a size above zero, such as 512m, 1.5G, 64MiB or 4096. Multiples are of 1024.
func ParseSize(text string) (int64, error) {
	number := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "b")
	scale := 1.0
	for i, suffix := range sizeSuffixes {
		if rest, ok := strings.CutSuffix(strings.TrimSuffix(number, "i"), string(suffix)); ok {
			number, scale = rest, math.Pow(1024, float64(i+1))
			break
		}
	}
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	value *= scale
	if err != nil || !(value >= 1 && value < 1<<60) {
		return 0, fmt.Errorf("%q is not a size above zero; write it like 512m or 4g", text)
	}
	return int64(value), nil
}

// FormatSize writes a size to one decimal place, in a form that ParseSize reads.
func FormatSize(bytes int64) string {
	value, suffix := float64(bytes), ""
	for i := 0; i < len(sizeSuffixes) && value >= 1024; i++ {
		value, suffix = value/1024, sizeSuffixes[i:i+1]
	}
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0") + suffix
}

// DescribeSize is FormatSize for prose, where a bare number would not read as a size.
func DescribeSize(bytes int64) string {
	if bytes < 1024 {
		return fmt.Sprint(bytes, " bytes")
	}
	return FormatSize(bytes)
}

// ParseDuration reads a duration above zero, such as 90s or 1h30m. A bare number counts seconds.
func ParseDuration(text string) (time.Duration, error) {
	spelt := strings.TrimSpace(text)
	if _, err := strconv.ParseFloat(spelt, 64); err == nil {
		spelt += "s"
	}
	d, err := time.ParseDuration(spelt)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%q is not a finite time above zero; write it like 30s, 10m or 2h", text)
	}
	return d, nil
}

// FormatDuration writes a duration without its zero parts: 10m, not 10m0s.
func FormatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
