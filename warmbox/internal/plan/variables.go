package plan

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/interpreter"
)

// poolVariables size the pools that libraries would otherwise size by the core count.
func poolVariables() []string {
	return []string{
		"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS",
		"NUMBA_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS", "LOKY_MAX_CPU_COUNT", "PYTHON_CPU_COUNT",
	}
}

// Inherited returns the host's variables that a box gets. This is the whole list: each configures, and
// holds no secret. An image has its own locales, so it gets none of the host's.
func Inherited(image bool) []string {
	names := append(poolVariables(), "TZ",
		"OMP_THREAD_LIMIT", "GOTO_NUM_THREADS", "BLIS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "NUMEXPR_MAX_THREADS",
		"ARROW_IO_THREADS", "BLOSC_NTHREADS", "GDAL_NUM_THREADS", "JULIA_NUM_THREADS", "UV_THREADPOOL_SIZE",
		"TF_NUM_INTEROP_THREADS", "TF_NUM_INTRAOP_THREADS", "TOKENIZERS_PARALLELISM")
	if !image {
		names = append(names, "LANG", "LANGUAGE", "LC_ALL", "LC_ADDRESS", "LC_COLLATE", "LC_CTYPE", "LC_IDENTIFICATION",
			"LC_MEASUREMENT", "LC_MESSAGES", "LC_MONETARY", "LC_NAME", "LC_NUMERIC", "LC_PAPER", "LC_TELEPHONE", "LC_TIME")
	}
	var env []string
	for _, name := range names {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	// NixOS has no other way to its time zones and locales.
	for _, name := range []string{"TZDIR", "LOCALE_ARCHIVE"} {
		if path := inNixStore(os.Getenv(name)); path != "" && !image {
			env = append(env, name+"="+path)
		}
	}
	return env
}

// inNixStore returns where path leads, if that is in Nix's store, which every box sees.
func inNixStore(path string) string {
	if resolved := hostfs.RealPath(path); hostfs.Within(resolved, nixStore) {
		return resolved
	}
	return ""
}

// searchPath returns a box's PATH: the interpreters' own folders, and then the system's in their usual order.
func searchPath(interpreters []*interpreter.Interpreter) string {
	system := []string{"/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin"}
	if hostfs.IsDir(nixStore) {
		for _, profile := range append(hostfs.SearchPath(), "/run/current-system/sw/bin") {
			system = append(system, inNixStore(profile))
		}
	}
	var own, path []string
	for _, found := range interpreters {
		own = slices.Concat(own, []string{filepath.Dir(found.Path)}, found.ProgramDirs)
	}
	own = slices.DeleteFunc(own, func(dir string) bool { return slices.Contains(system, dir) && !hostfs.Within(dir, nixStore) })
	for _, dir := range append(own, system...) {
		if dir != "" && !slices.Contains(path, dir) && !strings.Contains(dir, ":") {
			path = append(path, dir)
		}
	}
	return strings.Join(path, ":")
}
