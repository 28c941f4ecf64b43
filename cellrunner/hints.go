package cellrunner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/hint"
	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/term/ansi"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

const (
	// maxEvidence bounds the end of a cell's output, and of its error, that a hint is looked for in.
	maxEvidence = 8 << 10
	// A cell whose limit is at least longCell is warned when a fifth of it is left, or maxWarningLead.
	longCell       = 10 * time.Second
	maxWarningLead = time.Minute
)

// outcome is how a cell's code ended, apart from the directives around it.
type outcome struct {
	failure *CellError
	clues   interp.Clues
}

// addHint puts one note under a cell's output, if the sandbox seems to have got in its way.
func (sb *Sandbox) addHint(c *call) {
	if c.ran == nil || c.cell.Silent {
		return
	}
	failure, clues := c.ran.failure, c.ran.clues
	// A shell line's failure is only printed.
	hasShellLine := !language.Named(c.cell.Language).Warm() || shellLine(c.cell.Code)
	if failure == nil && !hasShellLine && len(clues.Globs) == 0 {
		return
	}
	var said []string
	switch {
	case len(clues.Messages) > 0:
		said = clues.Messages
	case failure != nil:
		said = append([]string{failure.Error()}, failure.Traceback...)
	}
	text := lastBytes(strings.Join(said, "\n"), maxEvidence)
	// The output of a cell that raised an error of its own is no complaint.
	if hasShellLine || failure != nil && (failure.Name == "SystemExit" || strings.Contains(text, "non-zero exit") || strings.Contains(text, "Command failed")) {
		text += "\n" + c.lastOutput()
	}
	code := strings.Join(append([]string{c.cell.Code}, c.cell.Argv...), " ")
	evidence := hint.Evidence{
		Code: lastBytes(code, maxEvidence), Text: ansi.Strip(text), Clues: clues, Special: sb.grants.specialSince(c.started),
	}
	found, ok := hint.Find(evidence, hint.Sandbox{
		Locate: sb.supply().Locate, Project: sb.widerProject, Allows: sb.grants.covers, Network: sb.cfg.Network,
		Unseen: sb.supply().Unseen,
	})
	if !ok {
		return
	}
	if found.Cure.Kind != "" {
		sb.grants.refused(found.Cure)
		found.Cause += "\n" + sb.grants.advice(found.Cure)
	}
	c.note(found.Cause)
}

// shellLine reports whether code has a ! line, or a magic that stands for one.
func shellLine(code string) bool {
	if !strings.ContainsAny(code, "!%") {
		return false
	}
	for line := range strings.Lines(code) {
		first, _, _ := strings.Cut(strings.TrimSpace(line), " ")
		if strings.HasPrefix(first, "!") || strings.Contains(line, "= !") ||
			slices.Contains([]string{"%cd", "%pushd", "%ls", "%ll", "%cat", "%cp", "%mv", "%mkdir", "%sx", "%system"}, first) {
			return true
		}
	}
	return false
}

func lastBytes(text string, limit int) string { return text[max(0, len(text)-limit):] }

// widerProject returns the project's folder, unless granting it would add nothing or be refused.
func (sb *Sandbox) widerProject() string {
	root, err := grant.FindProject(sb.cfg.GrantDir)
	if err != nil || root.Check() != nil || sb.supply().Locate("/", root.Dir).Sight != warmbox.Hidden {
		return ""
	}
	return root.Dir
}

// deadlineWarning returns how long before a warm cell's deadline to warn of it, and the warning. Only
// someone who is watching can act on it, and only a teardown loses the variables.
func (sb *Sandbox) deadlineWarning(c *call) (time.Duration, func()) {
	watched := c.cell.Input != nil || sb.cfg.Audience == AudienceNotebook
	if !watched || c.cell.Timeout < longCell || sb.cfg.OnTimeout == OnTimeoutInterrupt {
		return 0, nil
	}
	lead := min(c.cell.Timeout/5, maxWarningLead).Round(time.Second)
	return lead, func() {
		loses := "every variable is lost"
		if sb.cfg.Rollback {
			loses = "it is rolled back"
		}
		c.note(fmt.Sprintf("This cell reaches its time limit of %s in %s, and then %s. Interrupt it now to keep what it has done.",
			units.FormatDuration(c.cell.Timeout), units.FormatDuration(lead), loses))
		c.out.wake()
	}
}

// limitAdvice says how to get more of the limit that ended a cell, and records that it was refused.
func (sb *Sandbox) limitAdvice(end interp.Ending) string {
	var more grant.Grant
	advice := end.Advice
	switch end.Cause {
	case interp.Deadline:
		more = grant.Grant{Kind: grant.Timeout, Value: units.FormatDuration(2 * min(end.Timeout, 1<<61))}
		advice = sb.grants.timeouts().advice(end.Timeout)
	case interp.Memory:
		more = grant.Grant{Kind: grant.Memory, Value: units.FormatSize(2 * end.Memory)}
	}
	inNotebook := sb.cfg.Audience == AudienceNotebook && sb.cfg.GrantStore != nil
	switch {
	case more.Kind != "":
		sb.grants.refused(more)
		if inNotebook {
			advice = "To allow more, run `" + more.Directive() + "` in a cell"
			if line, ok := sb.grants.timeouts().forOneCell(end.Timeout); ok && more.Kind == grant.Timeout {
				advice += ", or begin one cell with `" + line + "`"
			}
			return advice + "."
		}
	case end.Cause == interp.Pids && inNotebook:
		return "To allow more, set pids in " + grant.ProjectFile + ", run `%kern trust`, and restart the kernel."
	case end.Cause != interp.Disk:
		return advice
	}
	if sb.cfg.Audience == AudienceGuest {
		return advice + " Only whoever started this sandbox can change its flags."
	}
	return advice
}
