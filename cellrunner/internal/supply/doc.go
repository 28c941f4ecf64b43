// Package supply provides started interpreters: it finds them on the host, runs the set-up command,
// boots boxes or forks them from a template, and keeps spares.
//
// The set-up box has at least 2g of memory. It takes no connect or expose grant: it has the egress list if
// there is one, and otherwise the host's network. Python imports nothing there from the workspace, .deps or
// an editable install, unless it is started with -E or -S, and variables such as PYTHONPATH lose the
// folders that cells can write. A settings file that cells can write is refused.
//
// The set-up runs again if a workspace file that it names has changed. A word names a file if it follows -r
// or its like, or has a slash or an extension.
package supply
