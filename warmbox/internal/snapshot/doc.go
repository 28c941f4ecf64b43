// Package snapshot writes a workspace as a .tar.gz, and restores one whole or not at all. An archive
// is untrusted input: it is unpacked into a staging folder and checked before anything is replaced.
//
// Each folder comes before its content. Headers are ustar, with a PAX record only for a name that is not
// ASCII or does not fit, and times are in whole seconds. A hard link is saved as a separate file. kern's
// bindings begin their snapshots with .kern-snapshot.json, which a restore drops.
//
// A restore applies the umask, keeps files readable to their owner, and replaces a link in the workspace
// rather than following it. Only SIGKILL or a power cut can leave a .kern-kernel-draft-* folder behind. The
// next restore removes it, unless it holds files that were being replaced.
package snapshot
