package supply

import (
	"context"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// Fork is a copy of another sandbox's interpreter.
type Fork struct {
	Boot    *Boot // which is done
	Missing interp.Missing
	// Unread are the files that could not be copied.
	Unread []string
}

// NewTurns returns what bounds the forks of one interpreter that are made at once.
func NewTurns() chan struct{} { return make(chan struct{}, copiesAtOnce) }

// Fork copies parent into a new box of this supply, and its files into this workspace, which must be empty.
func (s *Supply) Fork(ctx context.Context, parent interp.Interpreter, l *language.Language, turns chan struct{}) (Fork, error) {
	var fork Fork
	fill := func(ctx context.Context, box *warmbox.Box) error {
		private, err := box.CopyPrivateFolders(ctx)
		if err == nil {
			fork.Unread, err = box.CopyWorkspace(ctx)
		}
		fork.Unread = append(fork.Unread, private...)
		return err
	}
	fork.Boot = s.begin(func(ctx context.Context) (started interp.Interpreter, err error) {
		command, err := s.cellCommand(l)
		if err == nil {
			started, fork.Missing, err = s.copyOf(ctx, parent, l, command, turns, fill)
		}
		return started, err
	})
	if err := await(ctx, fork.Boot.Done()); err != nil {
		_ = fork.Boot.Close()
		return Fork{}, err
	}
	_, err := fork.Boot.Wait()
	return fork, err
}

// copyOf makes a box for command, and has a copy of source run there.
func (s *Supply) copyOf(
	ctx context.Context, source interp.Interpreter, l *language.Language, command warmbox.Command,
	turns chan struct{}, fill func(context.Context, *warmbox.Box) error,
) (interp.Interpreter, interp.Missing, error) {
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
		return nil, interp.Missing{}, ctx.Err()
	}
	return source.Fork(ctx, interp.Destination{
		Nest: func(ctx context.Context, host *warmbox.Box) (*warmbox.Box, error) {
			box, err := s.launcher.Nest(ctx, host, command)
			if err == nil {
				s.noteLimits(box)
			}
			return box, err
		},
		Fill: fill, Options: s.cellOptions(l),
	})
}
