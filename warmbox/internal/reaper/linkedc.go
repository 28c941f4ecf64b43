package reaper

import (
	"errors"
	"syscall"
	"unsafe"
)

// In a program that links C, Go will not repeat a system call on every thread. Each is sent a signal
// instead, whose handler makes the call.

// The arguments of capset(2), which the handler also reads.
var (
	capabilityHeader = [2]uint32{capabilityVersion3}
	noCapabilities   [6]uint32
)

// dropHandler returns the addresses of the handler, and of the code that returns from it.
func dropHandler() (handler, restorer uintptr)

// dropOnOtherThreads is called once this thread has no capabilities, and returns when none has.
func dropOnOtherThreads() error {
	const flags = 0x10000000 | 0x08000000 | 0x04000000 // SA_RESTART, SA_ONSTACK, SA_RESTORER
	const maxPauses = 100_000                          // ten seconds at least
	handler, restorer := dropHandler()
	action := [4]uintptr{handler, flags, restorer, ^uintptr(0)}
	if _, _, errno := syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, threadSignal, uintptr(unsafe.Pointer(&action)), 0, signalMaskSize, 0, 0); errno != 0 {
		return errno
	}
	signalled := map[int]bool{}
	for range maxPauses { // a thread may start another before it gets the signal
		threads, waiting := numbersIn("/proc/self/task"), false
		for _, thread := range threads {
			if hasCapabilities(thread) {
				if !signalled[thread] {
					_ = syscall.Tgkill(syscall.Getpid(), thread, threadSignal) // it may have ended
				}
				signalled[thread], waiting = true, true
			}
		}
		if len(threads) > 0 && !waiting && len(numbersIn("/proc/self/task")) == len(threads) {
			return nil
		}
		_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 100_000}, nil)
	}
	return errors.New("a thread of this program does not answer")
}

func hasCapabilities(thread int) bool {
	header, sets := [2]uint32{capabilityVersion3, uint32(thread)}, [6]uint32{}
	_, _, errno := syscall.RawSyscall(syscall.SYS_CAPGET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0)
	return errno != syscall.ESRCH && (errno != 0 || sets != noCapabilities)
}
