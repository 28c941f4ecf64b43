// Package watch measures a running box from outside: through its own /proc, through the cgroup that
// caps it, and with a watchdog for the caps that no cgroup enforces. Pids are as the box sees them.
//
// The watchdog counts anonymous and swapped memory, page tables, private folders in memory, memfd files,
// System V segments and shared maps. It also counts what the box adds to a throwaway layer, or to a
// workspace, mount or grant on tmpfs. Pages that a checkpoint shares count once.
//
// It does not count pages given back with MADV_FREE, maps of other files, socket and pipe buffers, or a
// folder that was granted after the box started. For an ordinary user, the part of a shared map that no
// live process has touched is estimated from a sample of its pages, and pages of zeros are missed there.
//
// It keeps a descriptor in reserve for each box, and kills a box that it still cannot read. For an ordinary
// user on Linux 5.14 or later, forks also fail outright at twice the pids cap plus 64.
package watch
