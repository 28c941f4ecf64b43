// Package channels delivers a kernel's messages to its WebSocket clients. A slow or absent client never
// holds up the kernel or another client, and one that reconnects gets what it missed.
//
// A server has one [Group], each kernel a [Hub], and each client a [Mailbox], which outlives its sockets.
//
// Lock order: Hub.mu or Mailbox.handover (never both), then Mailbox.mu. Conn.mu is taken alone.
//
// Goroutines: the caller of [Mailbox.Serve] reads the socket. Serve starts one goroutine that writes,
// and closes the connection and waits for that goroutine before it returns.
//
// # Delivery
//
// All of a kernel's clients get its output, and a reply or a prompt goes only to the session that asked.
// Each message is followed by a numbered ping, and is kept until the pong, which every WebSocket library
// sends by itself. If a break takes a pong with it, that message comes twice, with the same msg_id. A
// second socket of the same session replaces the first. A full backlog loses its oldest output first, and
// its replies and status messages last.
package channels
