package plan

import (
	"math"
	"strconv"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/interpreter"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Environment lists the variables of a box on the host's system folders, or on an image, which has
// its own PATH. Of two with one name, the later wins.
func Environment(interpreters []*interpreter.Interpreter, image bool) []string {
	env := []string{"HOSTNAME=" + reaper.Hostname, "LANG=C.UTF-8", "TERM=xterm"}
	if image {
		return env
	}
	for _, found := range interpreters {
		env = append(env, found.Env...)
	}
	return append(env, "PATH="+searchPath(interpreters))
}

// ThreadPools shrinks the pools that libraries size by the core count, where a few of them would
// reach the pids cap by themselves or exceed the cpus cap.
func ThreadPools(cores, pids int, cpus float64) []string {
	const poolsAtOnce = 8
	threads := max(1, pids/poolsAtOnce)
	if cpus > 0 && cpus < float64(threads) {
		threads = int(math.Ceil(cpus))
	}
	if threads >= cores {
		return nil
	}
	var env []string
	for _, name := range poolVariables() {
		env = append(env, name+"="+strconv.Itoa(threads))
	}
	return env
}
