package link

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"sync"
)

// optionOf has the flags that are options of a library's.
var optionOf = map[string]string{
	"--timeout": "timeout_s", "--memory": "memory_mb", "--pids": "pids", "--cpus": "cpus", "--disk": "workspace_max_bytes",
	"--max-output": "max_output_bytes", "--require-limits": "require_limits", "--prewarm": "prewarm", "--preload": "preload",
	"--egress-allow": "egress_allow", "--deps-readonly": "deps_readonly", "--setup": "setup", "--image": "image", "--env": "env",
	"--python": "the python option", "--node": "the node option", "--shell": "the shell option", "--network": "the network option",
	"--workspace": "the workspace option", "--rollback": "the rollback option", "--allow": "the allow option",
	"--engine builtin": `the engine "builtin"`, "--engine kern": `the engine "kern"`,
	"--shell ipython": `the shell "ipython"`, "--shell plain": `the shell "plain"`,
	onlyTheOperator: " It can go no higher than the server's own.",
}

// Phrases of cellrunner's that a library's user cannot follow.
const (
	forOneCell      = ", or for one cell with a first line such as "
	grantHere       = "To allow it, add `--allow "
	grantOnAServer  = "You cannot allow it yourself: ask whoever started this sandbox to add `--allow "
	onlyTheOperator = " Only whoever started this sandbox can change its flags."
)

// wording finds a flag, and what may hold one that must stay: a quotation, a command, a path or a program's output.
var wording = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(strings.Join([]string{
		"(?:" + forOneCell + "`|" + grantHere + "|" + grantOnAServer + "|`)[^`]*`", regexp.QuoteMeta(onlyTheOperator),
		`"[^"]*"`, `(?s:(?:output|said):\n.*)`, `--engine \w+`, `--shell (?:ipython|plain)`, `[\w/]*--[a-z][a-z-]*`,
	}, "|"))
})

// Reword makes a message of the host's name a library's options in place of flags.
func Reword(message string) string {
	return wording().ReplaceAllStringFunc(message, func(found string) string {
		if strings.HasPrefix(found, forOneCell) {
			return ""
		} else if rest, ok := strings.CutPrefix(found, grantHere); ok {
			return grantAdvice(rest)
		} else if rest, ok := strings.CutPrefix(found, grantOnAServer); ok {
			return grantAdvice(rest) + ". The server needs `--allow " + rest + " too"
		}
		return cmp.Or(optionOf[found], found)
	})
}

// grantAdvice takes a grant as a shell would, and the backquote after it.
func grantAdvice(rest string) string {
	grant := strings.NewReplacer(`'\''`, "'", "'", "").Replace(strings.TrimSuffix(rest, "`"))
	return fmt.Sprintf("To allow it, add %q to the allow option", grant)
}

const noteStart = "[kern-kernel: "

var notes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?ms)` + regexp.QuoteMeta(noteStart) + `.*?\]$`)
})

// rewordNotes rewords kern-kernel's notes in a cell's stderr, and leaves the rest as it is.
func rewordNotes(stderr string) string {
	start := strings.Index(stderr, noteStart)
	if start < 0 {
		return stderr
	}
	// The search stays near the end, where notes are, so that a flood of text costs one quick pass.
	start = max(start, len(stderr)-maxNotes)
	return stderr[:start] + notes().ReplaceAllStringFunc(stderr[start:], Reword)
}

const maxNotes = 1 << 20
