// Package zmqkernel is the process that Jupyter starts: one kernel, served over ZeroMQ.
//
// It binds its sockets, on tcp or ipc, before the box starts. Messages are signed with HMAC (SHA-2, SHA-1
// or MD5). One with a wrong or repeated signature, or with no readable header, is logged and dropped. The
// first subscriber to iopub, and any in the first half second, is sent what it missed.
//
// A shutdown request, SIGTERM, SIGHUP or the end of JPY_PARENT_PID ends the cell, answers what waits, gives
// exit handlers two seconds, and removes the box. A cell cannot read the connection file or reach the ipc
// sockets, even inside the workspace.
package zmqkernel
