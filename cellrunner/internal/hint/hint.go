// Package hint tells when the sandbox caused a cell's failure, and which grant would cure it.
//
// All evidence comes from the box, so a cell can make a hint appear; that grants nothing. A hint
// depends only on what the box could see for itself, and on where the project begins. It never
// depends on whether the file or the variable that the cell wanted exists on the host.
package hint

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// Evidence is what a cell left behind.
type Evidence struct {
	Code string
	// Text is the error, and the end of any output that may hold a child process's complaint.
	Text  string
	Clues interp.Clues
	// Special is set if the host refused a granted name for the address that it led to.
	Special warmbox.Refusal
}

// Sandbox is what the rules need to know of the cell's sandbox.
type Sandbox struct {
	Locate func(dir, path string) warmbox.Place
	// Project returns the project's folder if it is wider than the workspace and can be granted, or "".
	Project func() string
	// Allows reports whether a grant in force covers this one.
	Allows  func(grant.Grant) bool
	Network bool
	// Unseen lists the editable installs that were left out of the sandbox. It may be nil.
	Unseen func() []string
}

// Hint is one cause, in a sentence or two.
type Hint struct {
	Cause string
	// Cure is zero if no grant would help.
	Cure grant.Grant
}

// Find returns the likeliest cause. It finds none for an ordinary error.
func Find(e Evidence, sb Sandbox) (Hint, bool) {
	for _, rule := range []func(Evidence, Sandbox) *Hint{specialAddress, connection, git, missingFile, emptyGlob, variable, missingPackage} {
		if h := rule(e, sb); h != nil && (h.Cure.Kind == "" || !sb.Allows(h.Cure)) {
			return *h, true
		}
	}
	return Hint{}, false
}

// cured returns nil if value, which may come from the box, is none for that kind.
func cured(cause string, kind grant.Kind, value string) *Hint {
	cure, err := grant.New(kind, value)
	if err != nil {
		return nil
	}
	return &Hint{cause, cure}
}

// pattern is compiled at its first use, since most programs never need a hint.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// firstGroup returns the first group that took part in a match, or "".
func firstGroup(match []string) string {
	if len(match) == 0 {
		return ""
	}
	if at := slices.IndexFunc(match[1:], func(group string) bool { return group != "" }); at >= 0 {
		return match[1+at]
	}
	return ""
}

func containsAny(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

func git(e Evidence, sb Sandbox) *Hint {
	switch {
	case containsAny(e.Text, "not a git repository", "invalidgitrepositoryerror") && sb.Project() != "":
		return cured("git sees only the workspace, not the project around it.", grant.Project, "")
	case containsAny(e.Text, "author identity unknown", "please tell me who you are"):
		return cured("git does not have your name and e-mail address in the sandbox.", grant.Settings, "")
	}
	return nil
}

var namedVariable = pattern(`(?:\b([A-Z][A-Z0-9_]{2,})['"` + "`" + `]? (?:environment variable|env var)` +
	`|(?:[Ee]nvironment variable|env var(?:iable)?):? ['"` + "`" + `$]?([A-Z][A-Z0-9_]{2,})\b` +
	`|Environment does not have key: (\w+)` +
	`|\b([A-Za-z_]\w*): (?:unbound variable|parameter (?:null or )?not set))`)

func variable(e Evidence, _ Sandbox) *Hint {
	name := e.Clues.Variable
	if name == "" && containsAny(e.Text, "not set", "must be set", "missing", "unbound", "not found", "not find", "required", "please set", "have key") {
		name = firstGroup(namedVariable().FindStringSubmatch(e.Text))
	}
	return cured("The sandbox passes on few of your environment variables, and not "+name+".", grant.Env, name)
}

// Only a top-level name counts: a missing submodule or a relative path is the code's own mistake.
var missingModule = pattern(`No module named '(\w+)'|Cannot find (?:module|package) '(@?\w[\w.-]*(?:/[\w.-]+)?)'`)

// editableOf returns the editable installs that hold a module, and that the sandbox does not see.
func editableOf(module string, sb Sandbox) []string {
	if sb.Unseen == nil {
		return nil
	}
	return slices.DeleteFunc(sb.Unseen(), func(install string) bool {
		holds := func(name string) bool {
			_, err := os.Lstat(filepath.Join(install, name))
			return err == nil || filepath.Base(install) == name
		}
		return !holds(module) && !holds(module+".py")
	})
}

func missingPackage(e Evidence, sb Sandbox) *Hint {
	name := firstGroup(missingModule().FindStringSubmatch(e.Text))
	if name == "" {
		return nil
	}
	for _, folder := range append(editableOf(name, sb), e.Clues.ImportPath...) {
		if h := hiddenPath(sb.Locate(e.Clues.Dir, folder), false, sb); h != nil {
			return h
		}
	}
	if sb.Network {
		return nil
	}
	return cured(name+" is not installed where the sandbox looks, and a cell has no network to install it.", grant.Install, "")
}
