package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kern-kernel/kern-kernel/internal/digest"
)

// maxForksAtOnce is more than a model can work with.
const maxForksAtOnce = 32

// Family is a client's sandbox with the forks that the client has made of it, and of those.
type Family interface {
	Target
	// Forks returns their ids, oldest first.
	Forks() []string
	// InFork returns one of Forks, for the length of a call.
	InFork(id string) (fork Target, release func(), err error)
	// Fork copies one of Forks, or for "" the sandbox itself. The warnings say what the copies lack.
	Fork(ctx context.Context, id string, count int) (ids, warnings []string, err error)
	// DropFork removes one of Forks with its files.
	DropFork(id string) error
}

var forkParameter = parameter{name: "fork", kind: "string", isID: true, description: "A fork's id, to act in that fork. Default: the original sandbox."}

// inFork lets a tool take forkParameter.
func inFork(t tool) tool {
	run := t.run
	t.parameters = append(slices.Clip(t.parameters), forkParameter)
	t.run = func(s *server, ctx context.Context, r *request) (*mcp.CallToolResult, error) {
		if r.Fork == "" {
			return run(s, ctx, r)
		} else if err := s.checkFork(r.Fork); err != nil {
			return nil, err
		}
		fork, release, err := s.family.InFork(r.Fork)
		if err != nil {
			return nil, err
		}
		defer release()
		return run(&server{s.family, fork, s.config}, ctx, r)
	}
	return t
}

func forkTools() []tool {
	return []tool{
		{
			name: "fork", title: "Fork the sandbox", run: (*server).fork, effect: adds,
			description: "Copy the sandbox, with its Python variables and its files, in milliseconds. Use it to try several ideas from one " +
				"loaded state, or code that may spoil files. Give a copy's id as the fork argument of any other tool. Nothing done in a " +
				"fork reaches the original or another fork. To go on from one, keep giving its id, and drop the rest with drop_forks.",
			parameters: []parameter{
				{name: "count", kind: "number", description: fmt.Sprintf("How many copies, up to %d. Default: 1.", maxForksAtOnce)},
				{name: "fork", kind: "string", isID: true, description: "The id of a fork to copy. Default: the original sandbox."},
			},
		},
		{
			name: "drop_forks", title: "Drop forks", run: (*server).dropForks, effect: replaces,
			description: "Remove forks, with their variables and files. The original sandbox, and forks of the dropped ones, stay.",
			parameters: []parameter{
				{name: "forks", kind: "string", isID: true, required: true, description: `Their ids, separated by commas, or "all".`},
				{name: "keep", kind: "string", isID: true, description: `The ids of forks to leave out of "all".`},
			},
		},
	}
}

func (s *server) checkFork(id string) error {
	if !slices.Contains(s.family.Forks(), id) {
		return fmt.Errorf("there is no fork %.40q. %s Leave the id out for the original sandbox", id, s.listForks())
	}
	return nil
}

func (s *server) listForks() string {
	if ids := s.family.Forks(); len(ids) > 0 {
		return "Forks now held: " + strings.Join(ids, ", ") + "."
	}
	return "No fork is held."
}

func (s *server) fork(ctx context.Context, r *request) (*mcp.CallToolResult, error) {
	count := 1.0
	if r.Count != nil {
		count = *r.Count
	}
	if count < 1 || count > maxForksAtOnce || count != math.Trunc(count) {
		return nil, fmt.Errorf(`fork: "count" must be a whole number from 1 to %d`, maxForksAtOnce)
	} else if r.Fork != "" {
		if err := s.checkFork(r.Fork); err != nil {
			return nil, err
		}
	}
	ids, warnings, err := s.family.Fork(ctx, r.Fork, int(count))
	if err != nil {
		return nil, err
	}
	text := fmt.Sprintf(`Made %s. To act in one, give another tool its id, as in "fork": %q.`, strings.Join(ids, ", "), ids[0])
	if len(s.family.Forks()) > len(ids) {
		text += " " + s.listForks()
	}
	for _, warning := range warnings {
		text += " " + digest.Shorten(warning, digest.MaxNote)
	}
	return textResult(text), nil
}

func splitIDs(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(`, []"'`, r) })
}

// dropForks checks every id first, since a mistyped one to keep would cost the best fork.
func (s *server) dropForks(_ context.Context, r *request) (*mcp.CallToolResult, error) {
	dropped, kept := splitIDs(r.Forks), splitIDs(r.Keep)
	if len(dropped) == 0 {
		return nil, errors.New(`drop_forks: "forks" is empty; give ids, or "all"`)
	} else if len(dropped) == 1 && strings.EqualFold(dropped[0], "all") {
		dropped = s.family.Forks()
	}
	held := s.family.Forks()
	for _, id := range slices.Concat(dropped, kept) {
		if !slices.Contains(held, id) {
			return nil, fmt.Errorf("there is no fork %.40q, so nothing was dropped. %s", id, s.listForks())
		}
	}
	count := 0
	for _, id := range held {
		if slices.Contains(dropped, id) && !slices.Contains(kept, id) {
			if err := s.family.DropFork(id); err != nil {
				return nil, err
			}
			count++
		}
	}
	return textResult(fmt.Sprintf("Dropped %d. %s", count, s.listForks())), nil
}
