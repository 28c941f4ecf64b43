package main

import (
	"encoding/json"
	"time"
)

// These rows time the same Python program with each of the two imports.

const (
	libraryWork = "Small cell, library"
	freshWork   = "Fresh run, library, back to back"
	pandasWork  = "The same, using pandas"
	us          = "kern_kernel"
)

// arguments are those of a library's Sandbox.
type arguments map[string]any

// onLibrary is a contender that peers/sandbox.py times. work is warm, fresh or pandas.
func (l *lab) onLibrary(name, module, work string, p pace, choose func() (arguments, error)) contender {
	return contender{name, func() (sampler, error) {
		chosen, err := choose()
		if err != nil {
			return nil, err
		}
		order, err := json.Marshal(map[string]any{
			"module": module, "arguments": chosen, "work": work, "pause_s": p.pause.Seconds(), "at_once": p.atOnce,
		})
		if err != nil {
			return nil, err
		}
		return l.script(sandboxScript, string(order))
	}}
}

// ourLibrary keeps the library's defaults, so it has a spare box.
func (l *lab) ourLibrary(work string, p pace) contender {
	return l.onLibrary(us, us, work, p, func() (arguments, error) {
		python, err := l.barePython()
		return arguments{"python": python}, err
	})
}

// pacedWork is one of the paces at which an experiment is timed.
type pacedWork struct {
	work     string
	pace     pace
	schedule schedule
}

func libraryCell(l *lab) ([]row, error) {
	var rows []row
	for _, each := range []pacedWork{
		{libraryWork, pace{}, schedule{20, 200}},
		// The processors fall idle in the pause, and our library then does not poll.
		{libraryWork + ", after a pause", pace{pause: 10 * time.Millisecond}, schedule{10, 20}},
	} {
		f, err := l.race(each.schedule, l.ourLibrary("warm", each.pace), l.kernSandbox(sandboxPeer, "warm", 0, each.pace))
		if err != nil {
			return nil, err
		}
		rows = append(rows, row{each.work, f[us], f[sandboxPeer], ahead, 1})
		l.stopAll()
	}
	return rows, nil
}

func freshRun(l *lab) ([]row, error) {
	var rows []row
	for _, each := range []pacedWork{
		// The pause is a model's turn, in which the next spare starts. With none, each run waits for its box.
		{"Fresh run, library, after a pause", pace{pause: 120 * time.Millisecond}, schedule{7, 1}},
		{freshWork, pace{}, schedule{3, 20}},
	} {
		f, err := l.race(each.schedule, l.ourLibrary("fresh", each.pace),
			l.kernSandbox(sandboxPeer, "fresh", 0, each.pace), l.kernSandbox(sparePeer, "fresh", 1, each.pace))
		if err != nil {
			return nil, err
		}
		rows = append(rows, row{each.work, f[us], f[sandboxPeer], ahead, 5}, row{each.work, f[us], f[sparePeer], ahead, 0})
		l.stopAll()
	}
	return rows, nil
}

func pandasRun(l *lab) ([]row, error) {
	ours := l.onLibrary(us, us, "pandas", pace{}, func() (arguments, error) {
		return arguments{"python": l.python(), "preload": []string{"pandas"}}, nil
	})
	// The peer gets the same pandas, with the bytecode that this import leaves. Its own cache would hide that.
	peer := l.onLibrary(sandboxPeer, "kern_sandbox", "pandas", pace{}, func() (arguments, error) {
		packages, err := l.output(l.python(), "-c", "import pandas, sysconfig; print(sysconfig.get_path('purelib'))")
		if err != nil {
			return nil, err
		}
		image, err := l.image()
		return arguments{
			"image": image, "pyc_cache": false,
			"mounts": map[string][]string{packages: {"/packages", "ro"}}, "env": map[string]string{"PYTHONPATH": "/packages"},
		}, err
	})
	// A turn of ours must far outlast its one spare, and that many of the peer's would take too long.
	f, err := l.race(schedule{3, 4}, longTurns(ours, 5), peer)
	return []row{{pandasWork, f[us], f[sandboxPeer], ahead, 30}}, err
}

func burst(l *lab) ([]row, error) {
	p := pace{pause: 200 * time.Millisecond, atOnce: 100}
	f, err := l.race(schedule{2, 1}, l.ourLibrary("fresh", p), l.ephemeral(kern, 0, p), l.kernSandbox(sandboxPeer, "fresh", 0, p))
	return []row{
		{"100 fresh runs at once, library", f[us], f[sandboxPeer], ahead, 4},
		{"100 cold runs at once, Go API", f[kern], f[sandboxPeer], ahead, 1.2},
	}, err
}
