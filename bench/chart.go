package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// The chart's layout, in pixels.
const (
	chartWidth = 960
	peerLeft   = 340
	barsLeft   = 545
	barsRight  = 900
	barsTop    = 78
	rowHeight  = 24
)

// chart draws each ratio that has a target as a bar on a logarithmic scale. It leaves the builtin
// engine's rows to the table, and paints its own background so that it reads on a dark page.
func chart(rows []row) string {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool {
		return r.rule != ahead || r.target == 0 || strings.Contains(r.work, builtin)
	})
	low, high := 1.0, 20.0
	for _, r := range rows {
		low, high = min(low, r.score()), max(high, r.score())
	}
	x := func(ratio float64) float64 {
		return barsLeft + (barsRight-barsLeft)*math.Log(ratio/low)/math.Log(high/low)
	}
	bottom := barsTop + rowHeight*len(rows)

	var svg strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	add(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">`, chartWidth, bottom+36)
	add(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	add(`<text x="16" y="30" font-size="17" font-weight="600">How many times faster, or smaller, than the peer</text>`)
	add(`<text x="16" y="52" fill="#59636e">Ratios of medians, on a logarithmic scale. A black mark is the target, and an orange bar missed it.</text>`)
	for _, tick := range []float64{0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500} {
		if tick >= low && tick <= high {
			add(`<path d="M%.1f %dV%d" stroke="#d8dee4"/>`, x(tick), barsTop-4, bottom+4)
			add(`<text x="%.1f" y="%d" text-anchor="middle" fill="#59636e">%v×</text>`, x(tick), bottom+20, tick)
		}
	}
	for i, r := range rows {
		y, colour := barsTop+rowHeight*i, "#2f6fba"
		if !r.met() {
			colour = "#e08a1e"
		}
		add(`<text x="16" y="%d">%s</text>`, y+16, html.EscapeString(unmark(r.work)))
		add(`<text x="%d" y="%d" fill="#59636e">%s</text>`, peerLeft, y+16, html.EscapeString(unmark(r.other.name)))
		add(`<path d="M%.1f %dH%.1f" stroke="%s" stroke-width="14"/>`, x(1), y+12, x(r.score()), colour)
		add(`<path d="M%.1f %dv20" stroke="#1f2328" stroke-width="2"/>`, x(r.target), y+2)
		add(`<text x="%.1f" y="%d" font-weight="600">%s×</text>`, x(max(r.score(), r.target))+7, y+16, digits(r.score()))
	}
	add(`</svg>`)
	return svg.String()
}
