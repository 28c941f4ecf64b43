// Package directive reads the %%kern and %kern lines of a cell.
package directive

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/internal/units"
)

const (
	cellPrefix = "%%kern"
	linePrefix = "%kern"

	cellUsage = "write `%%kern [ephemeral] [no-rollback] [timeout=90s]` as the cell's first line"
	lineUsage = "use `%kern status`, `%kern restart`, `%kern checkpoint NAME`, `%kern rollback NAME`, " +
		"`%kern forget NAME`, `%kern allow KIND [VALUE]`, `%kern trust` or `%kern help`"

	maxNameLength = 64
)

// Verb is the command of a %kern line.
type Verb string

// The verbs.
const (
	Status     Verb = "status"
	Restart    Verb = "restart"
	Checkpoint Verb = "checkpoint"
	Rollback   Verb = "rollback"
	Forget     Verb = "forget"
	Allow      Verb = "allow"
	Trust      Verb = "trust"
	Help       Verb = "help"
)

// Line is one %kern line.
type Line struct {
	Verb Verb
	// Name is a checkpoint's.
	Name string
	// Grant is what Allow asks for.
	Grant grant.Grant
}

// Cell is a cell's text, taken apart.
type Cell struct {
	// Code is the text without its directives. The other lines keep their numbers.
	Code string
	// HasCode is false if there is nothing but directives.
	HasCode bool
	// Before and After are the %kern lines at the start and at the end. One in the middle is left
	// alone: it could be part of a string, and the host knows no language's syntax.
	Before, After []Line
	// Ephemeral, NoRollback and Timeout come from a %%kern line. Timeout is zero if none is given.
	Ephemeral  bool
	NoRollback bool
	Timeout    time.Duration
}

// CheckEphemeral says why the cell cannot run as an ephemeral one, which leaves the warm state alone.
func (c *Cell) CheckEphemeral() error {
	for _, line := range slices.Concat(c.Before, c.After) {
		if slices.Contains([]Verb{Restart, Checkpoint, Rollback, Forget}, line.Verb) {
			return fmt.Errorf("`%s %s` acts on the warm kernel, and this cell is ephemeral; put it in a cell that is not", linePrefix, line.Verb)
		}
	}
	return nil
}

// Parse takes a cell apart. Its errors are for the user.
func Parse(text string) (Cell, error) {
	if !strings.Contains(text, linePrefix) {
		return Cell{Code: text, HasCode: true}, nil
	}
	var cell Cell
	code, hasOptions, err := cell.readStart(text)
	if err != nil {
		return cell, err
	}
	skipped := strings.Count(text[:len(text)-len(code)], "\n")
	code, err = cell.readEnd(code)
	cell.Code, cell.HasCode = text, code != ""
	if hasOptions || len(cell.Before)+len(cell.After) > 0 {
		cell.Code = strings.Repeat("\n", skipped) + code
	}
	return cell, err
}

// readStart reads directives and blank lines up to the first line of code, and returns the rest.
func (c *Cell) readStart(text string) (code string, hasOptions bool, err error) {
	for text != "" {
		first, rest, _ := strings.Cut(text, "\n")
		if words, ok := wordsAfter(first, cellPrefix); ok {
			if hasOptions || len(c.Before) > 0 {
				return "", false, errors.New("`%%kern` is not the first line; " + cellUsage)
			}
			if err := c.readOptions(words); err != nil {
				return "", false, err
			}
			hasOptions = true
		} else if words, ok := wordsAfter(first, linePrefix); ok {
			line, err := parseLine(first, words)
			if err != nil {
				return "", false, err
			}
			c.Before = append(c.Before, line)
		} else if strings.TrimSpace(first) != "" {
			break
		}
		text = rest
	}
	return text, hasOptions, nil
}

// readEnd reads the directives after the last line of code, and returns what comes before them.
func (c *Cell) readEnd(code string) (string, error) {
	for {
		trimmed := strings.TrimRightFunc(code, unicode.IsSpace)
		start := strings.LastIndexByte(trimmed, '\n') + 1
		words, ok := wordsAfter(trimmed[start:], linePrefix)
		// An indented line is inside a block, and the body of a cell magic is that magic's own text.
		if !ok || trimmed[start] != '%' || strings.HasPrefix(code, "%%") {
			slices.Reverse(c.After)
			return code, nil
		}
		line, err := parseLine(trimmed[start:], words)
		if err != nil {
			return "", err
		}
		c.After = append(c.After, line)
		code = code[:start]
	}
}

// wordsAfter returns the words that follow prefix on a line, without a comment at the end.
func wordsAfter(line, prefix string) ([]string, bool) {
	rest, ok := strings.CutPrefix(strings.TrimLeft(line, " \t\uFEFF"), prefix)
	if !ok || rest != "" && !unicode.IsSpace(rune(rest[0])) {
		return nil, false
	}
	words := strings.Fields(rest)
	if i := slices.IndexFunc(words, func(w string) bool { return w[0] == '#' || strings.HasPrefix(w, "//") }); i >= 0 {
		words = words[:i]
	}
	return words, true
}

func (c *Cell) readOptions(words []string) error {
	// People also type "timeout = 90s", "timeout 90s" and "--timeout 90s".
	words = strings.FieldsFunc(strings.Join(words, " "), func(r rune) bool { return r == ' ' || r == '=' || r == ',' })
	for i := 0; i < len(words); i++ {
		switch option := strings.TrimPrefix(words[i], "--"); {
		case option == "ephemeral":
			c.Ephemeral = true
		case option == "no-rollback":
			c.NoRollback = true
		case option == "timeout" && i+1 < len(words):
			i++
			timeout, err := units.ParseDuration(words[i])
			if err != nil {
				return err
			}
			c.Timeout = timeout
		default:
			return fmt.Errorf("`%s` cannot read %q; %s", cellPrefix, words[i], cellUsage)
		}
	}
	return nil
}

func parseLine(text string, words []string) (Line, error) {
	if len(words) == 0 {
		return Line{}, errors.New("`%kern` needs a command; " + lineUsage)
	}
	line := Line{Verb: Verb(words[0])}
	switch line.Verb {
	case Allow:
		_, rest, _ := strings.Cut(text, string(Allow))
		var err error
		line.Grant, err = parseGrant(rest)
		return line, err
	case Status, Restart, Trust, Help:
		if len(words) > 1 {
			return line, fmt.Errorf("`%s %s` takes nothing after it; remove %q", linePrefix, line.Verb, words[1])
		}
		return line, nil
	case Checkpoint, Rollback, Forget:
		if len(words) != 2 {
			return line, fmt.Errorf("`%[1]s %[2]s` takes one name, as in `%[1]s %[2]s loaded`", linePrefix, line.Verb)
		}
		line.Name = strings.Trim(words[1], `"'`)
		return line, CheckName(line.Name)
	default:
		return line, fmt.Errorf("`%s` has no command %q; %s, or %s", linePrefix, words[0], lineUsage, cellUsage)
	}
}

// CheckName says why a checkpoint cannot have that name.
func CheckName(name string) error {
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r)
	}
	if length := len([]rune(name)); length == 0 || length > maxNameLength || strings.ContainsFunc(name, odd) {
		return fmt.Errorf("%.80q is not a checkpoint's name; use up to %d letters, digits, dots, dashes and underscores", name, maxNameLength)
	}
	return nil
}
