package reaper

import (
	"strconv"
	"syscall"
)

// startNested is start for the reaper of a nested box, which has been built and confined. It starts no
// command, and its Spec comes once it has a child.
func startNested() error {
	resetSignals()
	resetSignal(threadSignal)
	if err := hideReaper(); err != nil {
		return err
	}
	request, _, err := receive(hostSocket)
	spec, isSpec := request.(*Spec)
	if err != nil || !isSpec {
		syscall.Exit(0)
	}
	if spec.Capped {
		reserveThreads()
	}
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) == nil && spec.MaxFiles > 0 { // Go has raised it in the builder
		_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: min(spec.MaxFiles, files.Max), Max: files.Max})
	}
	spawner.isSelf = spec.Spawns
	if err := setEnvironment(spec); err != nil {
		return err
	}
	return send(hostSocket, Started{}.encode())
}

// isNested reports whether a process is in a box that is nested in this one.
func isNested(pid int) bool {
	fd, err := syscall.Open("/proc/"+strconv.Itoa(pid)+"/status", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(fd)
	status, _ := readAll(fd)
	for line, rest := cut(string(status), '\n'); line != ""; line, rest = cut(rest, '\n') {
		if name, pids := cut(line, '\t'); name == "NSpid:" {
			_, inner := cut(pids, '\t')
			return inner != ""
		}
	}
	return false
}
