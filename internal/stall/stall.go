// Package stall gives up on a peer that stops in the middle of a transfer, however long a healthy
// transfer takes.
package stall

import (
	"io"
	"time"
)

const (
	// Timeout is how long a peer may accept or send nothing.
	Timeout = 30 * time.Second
	// Chunk is how many bytes must go out within one Timeout.
	Chunk = 64 << 10
)

// Writer renews the write deadline before each Chunk.
type Writer struct {
	To          io.Writer
	SetDeadline func(time.Time) error
}

func (w Writer) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		_ = w.SetDeadline(time.Now().Add(Timeout)) // without deadlines the write is still worth trying
		var n int
		n, err = w.To.Write(data[written:min(len(data), written+Chunk)])
		written += n
	}
	return written, err
}
