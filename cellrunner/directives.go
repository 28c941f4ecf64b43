package cellrunner

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/kern-kernel/kern-kernel/internal/units"
)

const (
	cellDirective = "%%kern"
	lineDirective = "%kern"

	cellUsage = "write `%%kern [ephemeral] [timeout=90s]` as the cell's first line"
	lineUsage = "use `%kern status`, `%kern restart`, `%kern checkpoint NAME` or `%kern rollback NAME`"

	maxNameLength = 64
)

var errNoKernel = errors.New("`%kern` directives need a warm kernel, and an ephemeral run has none; " +
	"use them in a notebook or in `kern-kernel repl`")

type verb string

const (
	verbStatus     verb = "status"
	verbRestart    verb = "restart"
	verbCheckpoint verb = "checkpoint"
	verbRollback   verb = "rollback"
)

// directive is one %kern line.
type directive struct {
	verb verb
	name string
}

// script is a cell's %kern lines. Only those at its start and end are read: one in the middle could be
// part of a string, and the host knows no language's syntax.
type script struct {
	before, after []directive
	hasCode       bool
}

// parseDirectives applies a %%kern line to the cell and returns its %kern lines. Both are taken out of
// the code, leaving the other lines their numbers.
func parseDirectives(cell *Cell, cfg *Config) (script, error) {
	if !strings.Contains(cell.Code, lineDirective) {
		return script{hasCode: true}, nil
	}
	var s script
	code, skipped, begun := cell.Code, 0, false
	for code != "" {
		line, rest, _ := strings.Cut(code, "\n")
		if words, ok := directiveWords(line, cellDirective); ok {
			if begun {
				return s, errors.New("`%%kern` is not the first line; " + cellUsage)
			}
			if err := applyOptions(words, cell, cfg); err != nil {
				return s, err
			}
			begun = true
		} else if words, ok := directiveWords(line, lineDirective); ok {
			d, err := parseLine(words)
			if err != nil {
				return s, err
			}
			s.before, begun = append(s.before, d), true
		} else if strings.TrimSpace(line) != "" {
			break
		}
		code, skipped = rest, skipped+1
	}
	for {
		trimmed := strings.TrimRightFunc(code, unicode.IsSpace)
		start := strings.LastIndexByte(trimmed, '\n') + 1
		words, ok := directiveWords(trimmed[start:], lineDirective)
		// An indented line is inside a block, and the body of a cell magic is that magic's own text.
		if !ok || trimmed[start] != '%' || strings.HasPrefix(code, "%%") {
			break
		}
		d, err := parseLine(words)
		if err != nil {
			return s, err
		}
		s.after, code, begun = append(s.after, d), code[:start], true
	}
	slices.Reverse(s.after)
	if s.hasCode = code != ""; begun {
		cell.Code = strings.Repeat("\n", skipped) + code
	}
	return s, nil
}

// directiveWords returns the words that follow name on a line, without a comment at the end.
func directiveWords(line, name string) ([]string, bool) {
	rest, ok := strings.CutPrefix(strings.TrimLeft(line, " \t\uFEFF"), name)
	if !ok || rest != "" && !unicode.IsSpace(rune(rest[0])) {
		return nil, false
	}
	words := strings.Fields(rest)
	if i := slices.IndexFunc(words, func(w string) bool { return w[0] == '#' || strings.HasPrefix(w, "//") }); i >= 0 {
		words = words[:i]
	}
	return words, true
}

func applyOptions(words []string, cell *Cell, cfg *Config) error {
	// People also type "timeout = 90s", "timeout 90s" and "--timeout 90s".
	words = strings.FieldsFunc(strings.Join(words, " "), func(r rune) bool { return r == ' ' || r == '=' || r == ',' })
	for i := 0; i < len(words); i++ {
		switch option := strings.TrimPrefix(words[i], "--"); {
		case option == "ephemeral":
			cell.Ephemeral = true
		case option == "timeout" && i+1 < len(words):
			i++
			timeout, err := units.ParseDuration(words[i])
			if err == nil {
				err = checkTimeout(timeout, cfg)
			}
			if err != nil {
				return err
			}
			cell.Timeout = timeout
		default:
			return fmt.Errorf("`%s` cannot read %q; %s", cellDirective, words[i], cellUsage)
		}
	}
	return nil
}

func parseLine(words []string) (directive, error) {
	if len(words) == 0 {
		return directive{}, errors.New("`%kern` needs a command; " + lineUsage)
	}
	switch d := (directive{verb: verb(words[0])}); d.verb {
	case verbStatus, verbRestart:
		if len(words) > 1 {
			return d, fmt.Errorf("`%s %s` takes nothing after it; remove %q", lineDirective, d.verb, words[1])
		}
		return d, nil
	case verbCheckpoint, verbRollback:
		if len(words) != 2 {
			return d, fmt.Errorf("`%[1]s %[2]s` takes one name, as in `%[1]s %[2]s loaded`", lineDirective, d.verb)
		}
		d.name = strings.Trim(words[1], `"'`)
		return d, checkName(d.name)
	default:
		return d, fmt.Errorf("`%s` has no command %q; %s, or %s", lineDirective, words[0], lineUsage, cellUsage)
	}
}

func checkName(name string) error {
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r)
	}
	if length := len([]rune(name)); length == 0 || length > maxNameLength || strings.ContainsFunc(name, odd) {
		return invalidf("%.80q is not a checkpoint's name; use up to %d letters, digits, dots, dashes and underscores", name, maxNameLength)
	}
	return nil
}

// usage ends a cell whose directive cannot be followed.
func (c *call) usage(err error) { c.fail("UsageError", err.Error(), 1) }
