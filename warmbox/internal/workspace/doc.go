// Package workspace is the host's access to a folder that boxes write: files, listings, and what
// changed. A box may swap any part of a path at any time, and no access leaves the folder.
//
// # Changes
//
// A sandbox's first cell walks the workspace, the shallowest folders first. The second sets up inotify
// watches, and from then on only the files that were touched, or are open, cost time. A folder is walked
// for every cell instead if it is on a network or FUSE file system, or if no watch is left. A process has
// one inotify instance, and takes at most half of fs.inotify.max_user_watches.
//
// No change is reported that did not happen. Three can be missed: a repeated write to one page of a memory
// map, a write through a hard link outside the listed folders, and, in a workspace too large to walk, one
// through a link that is removed in the same cell.
//
// # Size
//
// A file counts once, at its length even if it is sparse, and each entry counts for at least 4 KiB. A
// deleted file counts while a box has it open or mapped. While a folder is closed to the host, or the tree
// is too large to measure, all that the disk gains is counted instead.
package workspace
