// Package cgroup makes a cgroup for each box, where a cgroup v2 group was delegated to this program.
// It changes nothing outside that group, and nothing at all on a host with cgroup v1.
//
//	the delegated group
//	├── kern-kernel-host      its processes, since a group that hands controllers down may hold none
//	└── kern-kernel-PID-N     a Parent, for one launcher
//	    └── box-N             a Group, with one box's caps
//
// Any number of programs may share a delegated group, with no lock. The kernel refuses to take a
// controller from a group while a Parent in it hands that one down.
//
// At the memory cap the kernel kills the whole box. Once a box has had a checkpoint, it kills only the
// largest process and spares the copies; if that is a child of the cell, only its parent learns of it. The
// processes that make a box do not count against its pids. If the program is killed, the next start in that
// group removes what it left.
package cgroup
