package main

import "time"

// libraryRows times the same Python program with each of the two imports.
func libraryRows(l *lab) ([]row, error) {
	const us = "kern_kernel"
	ours := func(mode string, p pace) contender {
		return l.pythonLibrary(us, mode, p, func() ([]string, error) {
			python, err := l.barePython()
			return []string{us, python}, err
		})
	}
	var rows []row
	for _, each := range []struct {
		work, mode, peer string
		pace             pace
		schedule         schedule
		target           float64
	}{
		{"Small cell from Python", "warm", "kern-sandbox `kernel()`", pace{}, schedule{30, 200}, 1},
		// The pause is a model's turn, in which the next spare starts. With none, each run waits for its box.
		{"Fresh run from Python, after a pause", "cold", coldPeer, pace{pause: 120 * time.Millisecond}, schedule{10, 2}, 5},
		{"Fresh run from Python, back to back", "cold", coldPeer, pace{}, schedule{5, 20}, 0},
	} {
		f, err := l.race(each.schedule, ours(each.mode, each.pace), l.kernSandbox(each.peer, each.mode, each.pace))
		if err != nil {
			return nil, err
		}
		rows = append(rows, row{each.work, f[us], f[each.peer], ahead, each.target})
		l.stopAll()
	}
	return rows, nil
}
