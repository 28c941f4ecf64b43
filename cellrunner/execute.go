package cellrunner

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
	"github.com/kern-kernel/kern-kernel/internal/units"
)

// sendCode opens the request for a cell. last marks the only cell of an ephemeral run.
func (s *session) sendCode(c *call, last bool) *request {
	cell := &c.cell
	fields := strconv.AppendInt(append(make([]byte, 0, 96), `{"count":`...), int64(cell.Count), 10)
	for _, flag := range [...]struct {
		name string
		on   bool
	}{{"silent", cell.Silent}, {"store_history", !cell.NoHistory}, {"allow_stdin", cell.Input != nil}, {"last", last}} {
		if flag.on {
			fields = append(append(append(fields, `,"`...), flag.name...), `":true`...)
		}
	}
	if cell.File != "" {
		fields = append(append(fields, `,"file":`...), marshal(cell.File)...)
	}
	if len(cell.UserExpressions) > 0 {
		fields = append(append(fields, `,"user_expressions":`...), marshal(cell.UserExpressions)...)
	}
	r := newRequest(shimlink.Execute, c)
	s.send(r, -1, append(fields, '}'), []byte(cell.Code), cell.Origin)
	return r
}

// awaitCode follows a cell to its end and records how it went. If it returns false, the session has
// ended instead, and the caller reports that.
func (s *session) awaitCode(ctx context.Context, r *request, onTimeout OnTimeout) bool {
	c := r.call
	if c.cell.OnStart != nil {
		c.cell.OnStart()
	}
	done, late := s.await(ctx, r, c.cell.Timeout, onTimeout)
	if !done {
		return false
	}
	var reply executeReply
	if err := unmarshal(r.reply.Parts[0], &reply); err != nil {
		s.stop(endedByProtocol, "sent a malformed reply")
		<-s.ended
		return false
	}
	failure, cut := reply.Error.bounded(errorLimit(c.maxOutput))
	c.update(func(result *Result) {
		c.holdErrors = false
		result.Error, result.Truncated = failure, result.Truncated || cut
		reply.applyTo(result)
	})
	if late {
		var where []string
		if failure != nil {
			where = failure.Traceback
		}
		c.fault(&Fault{FaultTimeout, "The cell passed its time limit of " + units.FormatDuration(c.cell.Timeout) +
			" and was interrupted. Variables and workspace files are kept. " + raiseTimeout(c.cell.Timeout, s.cfg)}, where...)
	}
	return true
}

// executeReply is the done of an execute.
type executeReply struct {
	Error           *exception      `json:"error"`
	ExitCode        int             `json:"exit_code"`
	Payload         json.RawMessage `json:"payload"`
	UserExpressions json.RawMessage `json:"user_expressions"`
}

func (e executeReply) applyTo(r *Result) {
	if r.ExitCode = e.ExitCode; e.ExitCode < 0 || e.ExitCode > 255 {
		r.ExitCode = cmp.Or(e.ExitCode&255, 1) // as the system would cut it, but never to success
	}
	r.Payload, r.UserExpressions = shaped(e.Payload, '['), shaped(e.UserExpressions, '{')
}
