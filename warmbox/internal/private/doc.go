// Package private is the host's side of a box's own folders: the home that lasts, the mount points
// in it, and the files that cells save there. A cell can put anything in such a folder, so nothing
// here follows a link in one, or opens a file in it.
//
// Each workspace has a folder under "homes" in the user's data folder:
//
//	files          what cells see as ~
//	home.json      "version", which is 1, and the "workspace"
//	placeholders   the mount points and links that the host made in files, and removes when the last kernel ends
//
// What a cell puts in the way of a mount point is renamed to NAME.moved-1. If the path of the user's home
// is one that the box needs, such as /tmp, the private home is at /home/box. The set-up box has no such
// home.
//
// A box's /tmp and /var/tmp lie under $TMPDIR, or in the data folder if that is in memory. After a SIGKILL,
// the next kernel clears them.
package private
