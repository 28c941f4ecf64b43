package install

import (
	"context"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/language"
)

const untrustedSuffix = "-untrusted"

// limitFlags choose what runs and within which limits. They give a box nothing of the user's.
var limitFlags = []string{
	"--engine", "--shell", "--timeout", "--max-timeout", "--on-timeout", "--after-fault", "--memory", "--pids", "--cpus",
	"--disk", "--max-output", "--require-limits",
}

// installUntrusted writes the kernelspec for strangers' notebooks beside the ordinary ones. Flags that were
// meant for the user's own work, such as --network, are left out of it.
func (in *installer) installUntrusted(ctx context.Context) error {
	var args []string
	keep := false
	for _, arg := range in.args {
		if flag, _, _ := strings.Cut(arg, "="); strings.HasPrefix(flag, "--") {
			keep = slices.Contains(limitFlags, flag) || language.Named(flag[2:]) != nil
		}
		if keep {
			args = append(args, arg)
		}
	}
	lang := language.Default()
	narrow := *in
	narrow.args = args
	narrow.cfg = cellrunner.Config{Engine: in.cfg.Engine, Python: in.cfg.Python, Node: in.cfg.Node, Untrusted: true}
	return narrow.install(ctx, lang, narrow.usualName(lang))
}

// usualName is that of a language's kernelspec, if the user gives none.
func (in *installer) usualName(lang *language.Language) string {
	if in.cfg.Untrusted {
		return "kern-" + lang.Name + untrustedSuffix
	}
	return "kern-" + lang.Name
}

// template names the kernelspec that a new one starts from.
func (in *installer) template(lang *language.Language) string {
	if in.cfg.Untrusted && lang == language.Default() {
		return lang.Name + untrustedSuffix
	}
	return lang.Name
}
