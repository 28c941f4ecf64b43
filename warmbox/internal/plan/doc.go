// Package plan decides what a box sees: its mounts and links, what stays read-only inside writable
// folders, its /etc and its variables. It starts nothing; package engine builds a box from a Plan.
//
// # Read-only parts
//
// A guard covers a repository or an environment, and the repository that a .git file or link leads to. The
// folders above a guard or the workspace cannot be renamed, because of read-only mounts under
// /.kern-kernel/pins. A folder that cannot be searched is read-only whole. Linux drops a guard whose folder
// is rebuilt outside the box, so it is put back before the next cell, or within a second.
//
// # Mounts
//
// A folder that cells have been given to write is not refused for a .ssh or its like that appears there
// later, since a cell may have made that. Boxes see it as empty, and a warning names it. Such folders are
// recorded in "written", in the user's data folder.
//
// A target below a read-only mount must exist already. A mount at /NAME is also ../NAME, which in a
// writable grant hides the real one; where that cannot be, cells start in /workspace. Until a restart, a
// folder that was granted to a running box is another mount than the workspace.
//
// Where kern does not make the cgroups, /sys/fs/cgroup is made up. It gives the box's limits, or those of
// the container around it if they are lower, and reports no memory as in use.
package plan
