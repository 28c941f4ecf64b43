package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// onBuiltin ends the work of a row that repeats an earlier one on the other engine.
const onBuiltin = ", `builtin`"

// The values of unit and of rule are stored in results.json.
type unit int

const (
	seconds unit = iota
	bytesOfMemory
	shareOfCore
)

// A figure is a median, or a single reading. Less is better.
type figure struct {
	name  string
	unit  unit
	value float64
	p99   float64 // 0 if there is none
}

// A rule says how a row's two figures are compared.
type rule int

const (
	ahead  rule = iota // the other divided by ours is at least the target; a target of 0 sets none
	within             // ours divided by the other is at most the target
	adds               // ours less the other is at most the target
	below              // ours is at most the target; the other, if any, is only shown
)

// A row is one line of the table.
type row struct {
	work        string
	ours, other figure
	rule        rule
	target      float64
}

func (r row) score() float64 {
	switch r.rule {
	case ahead:
		return r.other.value / r.ours.value
	case within:
		return r.ours.value / r.other.value
	case adds:
		return r.ours.value - r.other.value
	default:
		return r.ours.value
	}
}

func (r row) met() bool {
	if r.rule == ahead {
		return r.score() >= r.target
	}
	return r.score() <= r.target
}

// verdict returns how the two figures compare, and the target if there is one.
func (r row) verdict() string {
	var ratio string
	limit := strconv.FormatFloat(r.target, 'f', -1, 64)
	switch r.rule {
	case ahead:
		ratio, limit = digits(r.score())+"×", "≥"+limit
	case within:
		ratio, limit = digits(r.score())+"× as much", "≤"+limit
	case adds:
		ratio, limit = "adds "+r.ours.unit.format(r.score(), digits), "≤"+r.ours.unit.format(r.target, exact)
	case below:
		limit = "≤" + r.ours.unit.format(r.target, exact)
	}
	switch {
	case r.target == 0:
		return ratio
	case !r.met():
		limit += ", **missed**"
	}
	return strings.TrimSpace(ratio + " (" + limit + ")")
}

func (f figure) String() string { return f.unit.format(f.value, digits) }

// labelled returns "" for no figure.
func (f figure) labelled() string {
	if f.name == "" {
		return ""
	}
	return f.name + ": " + f.String()
}

func (f figure) withTail() string {
	switch {
	case f == figure{}:
		return ""
	case f.p99 == 0:
		return f.String()
	}
	return fmt.Sprintf("%s (p99 %s)", f, f.unit.format(f.p99, digits))
}

func (u unit) format(value float64, number func(float64) string) string {
	switch {
	case u == bytesOfMemory && value >= 1e9:
		return number(value/1e9) + " GB"
	case u == bytesOfMemory:
		return number(value/1e6) + " MB"
	case u == shareOfCore:
		return fmt.Sprintf("%.2f%%", value*100)
	case value >= 1:
		return number(value) + " s"
	default:
		return number(value*1e3) + " ms"
	}
}

// digits rounds to three significant digits, and to no more than three decimals.
func digits(value float64) string {
	decimals := 0
	for bound := 100.0; decimals < 3 && math.Abs(value) < bound; bound /= 10 {
		decimals++
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

func exact(value float64) string { return strconv.FormatFloat(value, 'g', 3, 64) }
