// Package mcpserver offers a sandbox to a model over the Model Context Protocol, on standard input and
// output or over HTTP. Its tools are those of kern's own server, and more for a kernel that keeps its
// variables, a shell and notebooks.
//
// On standard input, calls run one at a time, in the order in which they were sent. A line that is no
// JSON-RPC message gets an error, and the server goes on. At the end of input it answers what it still
// owes, and exits. Batches are accepted under protocol version 2025-03-26, the only one that has them.
// Numbers and booleans may be sent as text. Over HTTP, a client that disconnects cancels its call.
package mcpserver
