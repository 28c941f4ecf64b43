package main

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// A sampler takes n measurements in a row, in seconds, and fails on a wrong answer.
type sampler func(n int) ([]float64, error)

// A contender is one side of a comparison. start is not timed.
type contender struct {
	name  string
	start func() (sampler, error)
}

// each makes a sampler of a single measurement, which is told how many came before it.
func each(measure func(i int) (time.Duration, error)) sampler {
	taken := 0
	return func(n int) ([]float64, error) {
		samples := make([]float64, n)
		for i := range samples {
			took, err := measure(taken)
			if err != nil {
				return nil, err
			}
			samples[i] = took.Seconds()
			taken++
		}
		return samples, nil
	}
}

// longTurns gives a quick contender that many times the samples in each turn.
func longTurns(c contender, times int) contender {
	return contender{c.name, func() (sampler, error) {
		take, err := c.start()
		return func(n int) ([]float64, error) { return take(n * times) }, err
	}}
}

// once measures a contender that is too slow to repeat.
func once(c contender) (figure, error) {
	take, err := c.start()
	var samples []float64
	if err == nil {
		samples, err = take(1)
	}
	if err != nil {
		return figure{}, fmt.Errorf("%s: %w", c.name, err)
	}
	return summarise(c.name, samples), nil
}

// A schedule is how often the contenders take turns, and how many samples make a turn.
type schedule struct{ rounds, turn int }

// settle lets the work that one turn leaves behind finish before the next is timed.
const settle = 20 * time.Millisecond

// race lets the contenders take turns, so that a change in the machine's speed falls on all alike.
// The order rotates, and a first round warms up and is not counted.
func (l *lab) race(s schedule, contenders ...contender) (map[string]figure, error) {
	if l.quick {
		s.rounds = max(1, s.rounds/10)
	}
	samplers := make([]sampler, len(contenders))
	for i, c := range contenders {
		var err error
		samplers[i], err = c.start()
		if err != nil {
			return nil, fmt.Errorf("starting %s: %w", c.name, err)
		}
	}
	samples := make([][]float64, len(contenders))
	for round := range s.rounds + 1 {
		for place := range contenders {
			if err := l.ctx.Err(); err != nil {
				return nil, err
			}
			i := (place + round) % len(contenders)
			time.Sleep(settle)
			turn, err := samplers[i](s.turn)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", contenders[i].name, err)
			}
			if round > 0 {
				samples[i] = append(samples[i], turn...)
			}
		}
	}
	figures := map[string]figure{}
	for i, c := range contenders {
		figures[c.name] = summarise(c.name, samples[i])
	}
	return figures, nil
}

// summarise gives a 99th percentile only where there are samples enough to have one.
func summarise(name string, samples []float64) figure {
	slices.Sort(samples)
	n := len(samples)
	f := figure{name: name, value: (samples[(n-1)/2] + samples[n/2]) / 2}
	if n >= 100 {
		f.p99 = samples[int(math.Ceil(0.99*float64(n)))-1]
	}
	return f
}
