package interp

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxPipe is the most that a pipe can hold.
const maxPipe = 1 << 20

// pipe passes on what a program and its descendants write to one stream, as valid UTF-8. It owns its
// descriptor and one goroutine, until the last writer has gone.
type pipe struct {
	file    *os.File
	flushed chan struct{}
	ended   chan struct{}
}

// textTo is an io.Writer that gives text to whichever Sink is current.
type textTo struct {
	kind OutputKind
	sink func() Sink
}

func (t textTo) Write(text []byte) (int, error) {
	if sink := t.sink(); len(text) > 0 {
		sink.Put(Output{Kind: t.kind, Text: string(text)})
		sink.Deliver()
	}
	return len(text), nil
}

func readPipe(fd int, to textTo, work *sync.WaitGroup) *pipe {
	p := &pipe{file: os.NewFile(uintptr(fd), "output"), flushed: make(chan struct{}), ended: make(chan struct{})}
	work.Go(func() {
		defer close(p.ended)
		defer p.file.Close()
		text := transform.NewWriter(to, unicode.UTF8.NewDecoder())
		defer text.Close()
		buffer := make([]byte, 16<<10)
		for {
			n, err := p.file.Read(buffer)
			_, _ = text.Write(buffer[:n])
			if err == nil {
				continue
			} else if !errors.Is(err, os.ErrDeadlineExceeded) {
				return
			}
			_ = p.file.SetReadDeadline(time.Time{})
			for total := 0; total <= maxPipe; total += n {
				n, err = syscall.Read(fd, buffer)
				if n == 0 {
					return
				} else if err != nil {
					break
				}
				_, _ = text.Write(buffer[:n])
			}
			p.flushed <- struct{}{}
		}
	})
	return p
}

// flush returns once all that was written before it has been passed on. One goroutine at a time calls it.
func (p *pipe) flush() {
	_ = p.file.SetReadDeadline(time.Unix(1, 0))
	select {
	case <-p.flushed:
	case <-p.ended:
	}
}
