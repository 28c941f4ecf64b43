package reaper

import "runtime"

// spareThreads is how many threads can be in a system call at once, and one to run the rest.
const spareThreads = 3

// reserveThreads has Go start now all the threads that it will need. Under a cgroup the command may
// take every task that is left, and Go ends a program that cannot start a thread.
func reserveThreads() {
	locked, release := make(chan struct{}), make(chan struct{})
	for range spareThreads {
		go func() {
			runtime.LockOSThread()
			locked <- struct{}{}
			<-release
			runtime.UnlockOSThread()
			locked <- struct{}{}
		}()
		<-locked
	}
	close(release)
	for range spareThreads {
		<-locked
	}
}
