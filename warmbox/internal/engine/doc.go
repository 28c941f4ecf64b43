// Package engine starts the host process behind a box, and is the host's end of the reaper's socket.
// kern and the built-in engine are behind one interface, Engine, and Choose picks between them.
//
// kern is passed over if it lies in a folder that cells can write, unless it shares a bin folder with this
// program. It cannot start a box on Linux 5.10, with a full XDG_RUNTIME_DIR, or with /proc mounted noatime.
// With a profile, kern always makes the cgroups.
//
// kern always maps the user to uid 0, where tar and others try powers that no box has. So the command runs
// in a second user namespace inside kern's, under the built-in engine's filter. For an ordinary user the
// reaper makes that namespace, which takes kern's --privileged; kern's filter stays in force beside ours,
// and the reaper masks /proc in kern's place. kern does not give root that flag. There the host starts the
// command in kern's namespaces and cgroup, and only our filter applies to it.
//
// kern's filter kills some calls that ours only refuses, and cannot be softened. So its boxes have
// variables that keep MPI libraries and AddressSanitizer's leak check from making them.
//
// A box that root starts owns root's files. Both engines then make device nodes read-only and refuse set-ID
// modes for files, and the built-in engine keeps all of /proc read-only. Folders can have those modes,
// except in a container that intercepts system calls itself.
package engine
