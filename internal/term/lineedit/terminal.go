package lineedit

import (
	"bufio"
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// Terminal is a terminal that gives each key as it is pressed, Ctrl-C included, and echoes nothing.
// Output is still translated, so others can print to it as usual.
type Terminal struct {
	// Keys is closed when the terminal hangs up.
	Keys <-chan Key

	in, out *os.File
	saved   unix.Termios
}

// Open takes over a terminal until Close. Keys are delivered until ctx ends.
func Open(ctx context.Context, in, out *os.File) (*Terminal, error) {
	saved, err := unix.IoctlGetTermios(int(in.Fd()), unix.TCGETS)
	if err != nil {
		return nil, err
	}
	keys := make(chan Key)
	t := &Terminal{Keys: keys, in: in, out: out, saved: *saved}
	if err := t.takeOver(); err != nil {
		return nil, err
	}
	go func() {
		defer close(keys)
		for reader := bufio.NewReader(in); ; {
			key, err := readKey(reader)
			if err != nil {
				return
			}
			select {
			case keys <- key:
			case <-ctx.Done():
				return
			}
		}
	}()
	return t, nil
}

func (t *Terminal) takeOver() error {
	mode := t.saved
	mode.Iflag &^= unix.ICRNL | unix.INLCR | unix.ISTRIP
	mode.Lflag &^= unix.ECHO | unix.ICANON | unix.IEXTEN | unix.ISIG
	mode.Cc[unix.VMIN], mode.Cc[unix.VTIME] = 1, 0
	t.markPastes("h")
	return unix.IoctlSetTermios(int(t.in.Fd()), unix.TCSETS, &mode)
}

// Close puts the terminal back as it was.
func (t *Terminal) Close() error {
	t.markPastes("l")
	return unix.IoctlSetTermios(int(t.in.Fd()), unix.TCSETS, &t.saved)
}

func (t *Terminal) markPastes(onOrOff string) {
	if os.Getenv("TERM") != "dumb" {
		_, _ = t.out.WriteString("\x1b[?2004" + onOrOff)
	}
}

// Suspend stops the process as Ctrl-Z does, and returns when it goes on.
func (t *Terminal) Suspend() error {
	if err := t.Close(); err != nil {
		return err
	}
	if err := unix.Kill(os.Getpid(), unix.SIGTSTP); err != nil {
		return err
	}
	// Another thread may take the signal, and without a shell it is ignored, so there is no event to await.
	time.Sleep(100 * time.Millisecond)
	return t.takeOver()
}

func (t *Terminal) Write(p []byte) (int, error) { return t.out.Write(p) }

// Size returns the present size, or the usual one if the terminal has none.
func (t *Terminal) Size() (columns, rows int) {
	columns, rows, err := term.GetSize(int(t.out.Fd()))
	if err != nil || columns == 0 || rows == 0 {
		return 80, 24
	}
	return columns, rows
}
