package repl

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

// The statuses of cellrunner.Completeness that matter here.
const (
	statusIncomplete = "incomplete"
	statusUnknown    = "unknown"
)

// completeness asks the interpreter, and says unknown if there is none to ask. A cell that starts with
// "%%" has a body, which a blank line ends.
func completeness(ctx context.Context, kernel *cellrunner.Kernel, code string) cellrunner.Completeness {
	if strings.HasPrefix(code, "%%") {
		if !strings.HasSuffix(code, "\n") {
			return cellrunner.Completeness{Status: statusIncomplete}
		}
		return cellrunner.Completeness{}
	}
	answer, err := kernel.IsComplete(ctx, code)
	if err != nil {
		answer.Status = statusUnknown
	}
	return answer
}

// looksOpen guesses, with no interpreter, whether a person has more lines to type.
func looksOpen(code string) bool {
	if strings.Contains(code, "\n") {
		return !strings.HasSuffix(code, "\n")
	}
	words := strings.Fields(code)
	return len(words) > 0 && (strings.ContainsAny(code[len(code)-1:], `:\([{|`) || slices.Contains([]string{"do", "then"}, words[len(words)-1]))
}

func asksToLeave(code string) bool {
	return slices.Contains([]string{"exit", "exit()", "quit", "quit()", ".exit"}, strings.TrimSpace(code))
}

// payloads returns what a shell wants shown in a pager, as after `name?`, and whether it asks to leave.
func payloads(result *cellrunner.Result) (pages []cellrunner.Event, leave bool) {
	var list []struct {
		Source string
		Data   cellrunner.Bundle
	}
	_ = json.Unmarshal(result.Payload, &list) // what does not fit is not ours to act on
	for _, payload := range list {
		leave = leave || payload.Source == "ask_exit"
		if payload.Source == "page" {
			pages = append(pages, cellrunner.Event{Kind: cellrunner.EventDisplay, Data: payload.Data})
		}
	}
	return pages, leave
}
