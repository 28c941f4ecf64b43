package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/cgroup"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
)

const (
	// oldestKern is the first that is known to work. 0.25 hides the volumes in /sys.
	oldestKern     = "0.30"
	versionTimeout = 10 * time.Second
)

// checkKernVersion refuses a program that is not kern, or is too old. It asks each file once.
func checkKernVersion(path string) error {
	cached, cacheErr := hostfs.CachePath("probes", hostfs.Stamp(path)+"--version")
	answer := hostfs.ReadSmall(cached)
	if answer == "" {
		ctx, cancel := context.WithTimeout(context.Background(), versionTimeout)
		defer cancel()
		cmd := exec.CommandContext(ctx, path, "--version")
		cmd.Env, cmd.Dir, cmd.WaitDelay = []string{}, "/", time.Second
		output, err := cmd.Output()
		if err != nil {
			return fmt.Errorf("%s --version failed (%w): %s, or use --engine builtin", path, err, getKern)
		}
		answer = string(output)
		if cacheErr == nil {
			hostfs.WriteCache(cached, answer)
		}
	}
	words := strings.Fields(answer)
	if len(words) < 2 || words[0] != "kern" {
		return fmt.Errorf("%s is some other program than kern: %s, or use --engine builtin", path, getKern)
	}
	// A build from source has no number, and is taken to be new.
	version := strings.TrimPrefix(words[1], "v")
	if parse.CompareVersions(version, "0.0.0") > 0 && parse.CompareVersions(version, oldestKern) < 0 {
		return fmt.Errorf("%s is kern %.40s, and %s or later is needed: run `pip install --upgrade kern-sandbox`, or use --engine builtin",
			path, version, oldestKern)
	}
	return nil
}

// runtimeDir returns kern's XDG_RUNTIME_DIR, or "". With cgroups it leads to the user's systemd, which
// gives the hard caps. MCP clients and cron drop the variable, though the folder is there.
func runtimeDir(cgroups bool) string {
	dir := os.Getenv("XDG_RUNTIME_DIR")
	if usual := "/run/user/" + strconv.Itoa(os.Geteuid()); cgroups && isOwnDir(usual) {
		return cmp.Or(dir, usual)
	}
	if dir == "" && !cgroups && makeSpareRuntimeDir() {
		return access.SpareRuntimeDir()
	}
	return dir
}

// kernGetsCgroups reports, on a host with cgroup v2, whether kern may make a cgroup with a memory cap:
// beside or above its own, or under the user's systemd.
func kernGetsCgroups() bool {
	uid := strconv.Itoa(os.Geteuid())
	dirs := []string{layout.Cgroup + "/user.slice/user-" + uid + ".slice/user@" + uid + ".service"}
	for dir := cgroup.Of("self"); hostfs.Within(dir, layout.Cgroup); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return slices.ContainsFunc(dirs, func(dir string) bool {
		return unix.Access(dir, unix.W_OK) == nil && strings.Contains(hostfs.ReadSmall(dir+"/cgroup.subtree_control"), "memory")
	})
}

// probesOff tells programs not to try the calls at which kern's filter kills, though Docker's answers
// them. No filter of ours can soften that. Each program takes the path that it would after a refusal.
func probesOff() []string {
	return []string{
		// process_vm_readv and process_vm_writev, in UCX, Open MPI 5 and 4, MPICH, Intel MPI and libfabric.
		"UCX_MODULES=^cma", "OMPI_MCA_smsc=^cma", "OMPI_MCA_btl_vader_single_copy_mechanism=none",
		"MPIR_CVAR_CH4_CMA_ENABLE=0", "I_MPI_SHM_CMA=0", "FI_SHM_DISABLE_CMA=1",
		"LSAN_OPTIONS=detect_leaks=0", // ptrace, in the leak check of AddressSanitizer
	}
}
