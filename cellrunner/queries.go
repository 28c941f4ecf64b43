package cellrunner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
)

// queryTimeout is how long a query may take before it is interrupted. A property or a __dir__ that
// hangs should not keep the kernel from its cells.
const queryTimeout = 30 * time.Second

// Completions are the ways to go on at a cursor. Each match replaces the code from Start to End,
// which count code points.
type Completions struct {
	Matches []string `json:"matches"`
	Start   int      `json:"cursor_start"`
	End     int      `json:"cursor_end"`
	// Metadata is a JSON object, as in Jupyter's complete reply.
	Metadata json.RawMessage `json:"metadata"`
}

// Completeness says whether code is ready to run.
type Completeness struct {
	// Status is "complete", "incomplete", "invalid" or "unknown".
	Status string `json:"status"`
	// Indent suggests how to begin the next line of incomplete code.
	Indent string `json:"indent"`
}

// Complete returns the completions at a cursor, which counts code points.
func (k *Kernel) Complete(ctx context.Context, code string, cursor int) (Completions, error) {
	answer, err := k.query(ctx, &interp.Query{Kind: interp.Complete, Code: code, Cursor: cursor})
	return Completions{Matches: answer.Matches, Start: answer.Start, End: answer.End, Metadata: answer.Metadata}, err
}

// Inspect describes the object at a cursor, with its source if detail is 1. It returns nil if there is none.
func (k *Kernel) Inspect(ctx context.Context, code string, cursor, detail int) (Bundle, error) {
	answer, err := k.query(ctx, &interp.Query{Kind: interp.Inspect, Code: code, Cursor: cursor, Detail: detail})
	return answer.Data, err
}

// IsComplete says whether a console should run code, or ask for another line.
func (k *Kernel) IsComplete(ctx context.Context, code string) (Completeness, error) {
	parsed, err := parseDirectives(code, k.sb.grants.timeouts())
	switch {
	case err != nil:
		return Completeness{Status: "invalid"}, nil
	case !parsed.HasCode && len(parsed.Before) > 0:
		return Completeness{Status: "complete"}, nil
	case !parsed.HasCode:
		return Completeness{Status: "incomplete"}, nil // a %%kern line that waits for its cell
	}
	answer, err := k.query(ctx, &interp.Query{Kind: interp.IsComplete, Code: parsed.Code})
	return Completeness{Status: answer.Status, Indent: answer.Indent}, err
}

// History takes the content of a Jupyter history request, and returns the JSON array of its reply.
func (k *Kernel) History(ctx context.Context, query json.RawMessage) (json.RawMessage, error) {
	answer, err := k.query(ctx, &interp.Query{Kind: interp.History, History: query})
	return answer.History, err
}

// query returns an empty answer after an error, and where there is no interpreter to ask.
func (k *Kernel) query(ctx context.Context, query *interp.Query) (interp.Answer, error) {
	reply, err := k.ask(ctx, query)
	answer, decodeErr := query.Answer(reply)
	return k.sb.newScreen(nil).answer(answer), cmp.Or(err, decodeErr)
}

func (k *Kernel) ask(ctx context.Context, query *interp.Query) (none interp.Reply, err error) {
	if err := query.Check(); err != nil {
		return none, invalid(err)
	}
	t, err := k.hold(ctx, inOrder)
	if err != nil {
		return none, err
	}
	defer k.scheduler.release(t)
	if _, stopped := k.awaitsRestart(); stopped || !k.language.Warm() && k.ephemeral {
		return none, nil
	}
	c := k.newCall(t, Cell{})
	defer c.finish()
	warm, err := k.interpreter(ctx, c)
	if errors.Is(err, errInterrupted) {
		return none, nil
	} else if err != nil {
		return none, err
	}
	if !k.language.Warm() {
		return k.askShell(ctx, warm, c, query)
	}
	request := c.ask(query, queryTimeout)
	request.InterruptAtDeadline = true
	reply, done := warm.Do(ctx, request)
	if !done {
		return none, k.announceLoss(&stateLostError{k.lose(warm)})
	}
	return reply, nil
}
