package cellrunner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
)

const (
	// maxListed bounds the names that a sentence lists, and maxRemembered those that a kernel keeps.
	maxListed     = 32
	maxRemembered = 1024

	copyCountsAdvice = "The checkpoint counts too: Python copies the memory of each object that a cell uses, even only to read it. " +
		"To run one cell without a checkpoint, begin it with `%%kern no-rollback`."
)

// damage is what a rollback could not bring back. The names in it come from the box.
type damage struct {
	interp.Lacks
	interp.Revoked
}

func (d damage) with(more damage) damage {
	return damage{
		interp.Lacks{Threads: union(d.Threads, more.Threads), Libraries: union(d.Libraries, more.Libraries)},
		interp.Revoked{Changed: union(d.Changed, more.Changed), Unlocked: union(d.Unlocked, more.Unlocked), Mapped: union(d.Mapped, more.Mapped)},
	}
}

func union(first, second []string) []string {
	all := slices.Clone(first)
	for _, name := range second {
		if len(all) < maxRemembered && !slices.Contains(first, name) {
			all = append(all, fmt.Sprintf("%.300s", name))
		}
	}
	return all
}

func (d damage) describeRestored() string {
	return sentences("Variables are restored. Files stay as they are now, and child processes were ended.", d.warnings()...)
}

func (d damage) warnings() []string {
	return slices.Concat(
		naming("These files changed after the checkpoint, so they were closed: %s. Open each again before you use it.", d.Changed),
		naming("Another process has taken the lock on these files, so they were closed: %s. Open and lock each again.", d.Unlocked),
		naming("These threads were lost: %s.", d.Threads),
		naming("These libraries lost their threads, and may hang or crash until `%%kern restart`: %s.", d.Libraries),
	)
}

func describeLacks(lacks interp.Lacks) []string {
	return slices.Concat(
		naming("It does not hold these threads: %s.", lacks.Threads),
		naming("After a rollback, these libraries will lack their threads, and may hang or crash: %s.", lacks.Libraries),
	)
}

// lossOf is as the sandbox's, but names an earlier rollback where that may be the cause.
func (k *Kernel) lossOf(end interp.Ending) loss {
	l := k.sb.lossOf(end)
	var causes []string
	if end.Cause == interp.Deadline || end.Cause == interp.Cancelled || end.Cause == interp.Crashed {
		causes = k.damage.hangAdvice()
	}
	if end.Cause == interp.Crashed {
		causes = append(causes, naming("If the code wrote to a map of a file that an earlier rollback closed, open that again: %s.", k.damage.Mapped)...)
	}
	if len(causes) > 0 && l.advice != "" {
		causes = append(causes, "Otherwise:")
	}
	l.advice = strings.TrimSpace(sentences("", append(causes, l.advice)...))
	return l
}

func (d damage) hangAdvice() []string {
	return naming("An earlier rollback or fork left these libraries without their threads: %s. If the code used one, only a restart helps (`%%kern restart`).", d.Libraries)
}

// naming returns one sentence that lists the names, or none if there are none.
func naming(format string, names []string) []string {
	if len(names) == 0 {
		return nil
	}
	var listed []string
	for _, name := range names[:min(len(names), maxListed)] {
		listed = append(listed, fmt.Sprintf("%.300s", name))
	}
	if len(names) > maxListed {
		listed = append(listed, fmt.Sprintf("and %d more", len(names)-maxListed))
	}
	return []string{fmt.Sprintf(format, strings.Join(listed, ", "))}
}

func sentences(first string, more ...string) string {
	return strings.Join(append([]string{first}, more...), " ")
}
