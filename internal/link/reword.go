package link

import (
	"cmp"
	"regexp"
	"strings"
	"sync"
)

// optionOf has the flags that are options of a library's.
var optionOf = map[string]string{
	"--timeout": "timeout_s", "--memory": "memory_mb", "--pids": "pids", "--cpus": "cpus", "--disk": "workspace_max_bytes",
	"--max-output": "max_output_bytes", "--require-limits": "require_limits", "--prewarm": "prewarm",
	"--egress-allow": "egress_allow", "--deps-readonly": "deps_readonly", "--setup": "setup", "--image": "image", "--env": "env",
	"--python": "the python option", "--node": "the node option", "--shell": "the shell option", "--network": "the network option",
	"--workspace": "the workspace option", "--rollback": "the rollback option",
	"--engine builtin": `the engine "builtin"`, "--engine kern": `the engine "kern"`,
}

// wording finds a flag, and what may hold one that must stay: a quotation, a command, a path or a program's output.
var wording = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(regexp.QuoteMeta(forOneCell) + "`[^`]*`|`[^`]*`|" +
		`"[^"]*"|(?s:(?:output|said):\n.*)|--engine \w+|[\w/]*--[a-z][a-z-]*`)
})

// forOneCell begins advice that a library's cells cannot follow.
const forOneCell = ", or for one cell with a first line such as "

// Reword makes a message of the host's name a library's options in place of flags.
func Reword(message string) string {
	return wording().ReplaceAllStringFunc(message, func(found string) string {
		if strings.HasPrefix(found, forOneCell) {
			return ""
		}
		return cmp.Or(optionOf[found], found)
	})
}
