//go:build !linux

package main

import _ "embed"

// No file has this name. Go reports that before it compiles anything, so the name is all that a
// user of another system sees, instead of pages of missing system calls.
//
//go:embed "kern-kernel needs Linux. On Windows use WSL2, and elsewhere a Linux VM"
var unsupportedSystem string
