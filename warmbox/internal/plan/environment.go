package plan

import (
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/interpreter"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Environment lists the variables of a box on the host's system folders, or on an image, which has
// its own PATH. Of two with one name, the later wins.
func Environment(interpreters []*interpreter.Interpreter, image bool) []string {
	env := []string{"HOME=" + reaper.HomeDir, "HOSTNAME=" + reaper.Hostname, "PWD=" + layout.Workspace, "LANG=C.UTF-8", "TERM=xterm"}
	if image {
		return env
	}
	var path []string
	for _, found := range interpreters {
		env = append(env, found.Env...)
		if dir := filepath.Dir(found.Path); !slices.Contains(path, dir) && !strings.Contains(dir, ":") {
			path = append(path, dir)
		}
	}
	path = append(path, "/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin")
	return append(env, "PATH="+strings.Join(path, ":"))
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
	for _, name := range []string{
		"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS",
		"NUMBA_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS", "LOKY_MAX_CPU_COUNT", "PYTHON_CPU_COUNT",
	} {
		env = append(env, name+"="+strconv.Itoa(threads))
	}
	return env
}
