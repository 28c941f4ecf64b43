// Package cellrunner runs Python, Node and bash code in rootless sandboxes.
//
// A [Sandbox] is a policy and a workspace. [Sandbox.Run] runs code in a fresh box, so files last and
// variables do not. [Sandbox.NewKernel] keeps one interpreter warm, so variables last too. [RunOnce]
// needs neither.
//
// The zero [Config] is the safe one: no network, no host files or environment, a temporary workspace,
// and limits on time, memory, processes and output. Each relaxation is a named field.
//
// Whatever the code does is in the [Result]: an exception, a crash, or a [Fault] where the sandbox
// acted. Go errors are kept for bad arguments, a closed sandbox and an ended context.
//
// Each box runs the calling program as its first process, through an initialiser in package warmbox.
// No set-up is needed for that, but code in the box may be able to read the program's binary.
package cellrunner
