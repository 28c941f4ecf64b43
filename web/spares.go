package web

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"time"
)

const (
	// spareDelay keeps the making of a new spare from competing with the first use of the last.
	spareDelay = 5 * time.Millisecond
	// spareRetry is the pause after a spare could not be made. It doubles with each failure, up to an hour.
	spareRetry = 30 * time.Second
)

// spares keeps values that are slow to make ready for use. None is ever used twice.
type spares[T io.Closer] struct {
	ready   chan T
	keepers sync.WaitGroup
}

// keepSpares keeps count values ready until ctx ends, and then closes them.
func keepSpares[T io.Closer](ctx context.Context, count int, log *slog.Logger, create func() (T, error)) *spares[T] {
	s := &spares[T]{ready: make(chan T)}
	for range count {
		s.keepers.Go(func() {
			for pause := spareRetry; ctx.Err() == nil; {
				value, err := create()
				if err != nil {
					if ctx.Err() == nil {
						log.Warn("a spare could not be started", "error", err)
					}
					select {
					case <-time.After(pause):
						pause = min(2*pause, time.Hour)
					case <-ctx.Done():
					}
					continue
				}
				select {
				case s.ready <- value:
					pause = spareRetry
					time.Sleep(spareDelay)
				case <-ctx.Done():
					value.Close()
				}
			}
		})
	}
	return s
}

// take returns the oldest spare, if there is one. The caller closes it.
func (s *spares[T]) take() (value T, ok bool) {
	select {
	case value = <-s.ready:
		return value, true
	default:
		return value, false
	}
}

// wait returns once the spares are closed.
func (s *spares[T]) wait() { s.keepers.Wait() }
