// Package grant reads and words the things that a person can allow a box. It applies none of them.
package grant

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kern-kernel/kern-kernel/internal/hostpath"
	"github.com/kern-kernel/kern-kernel/internal/units"
)

// Kind says what a grant lets a cell do.
type Kind string

// The kinds.
const (
	Project  Kind = "project"
	Read     Kind = "read"
	Write    Kind = "write"
	Connect  Kind = "connect"
	Expose   Kind = "expose"
	Env      Kind = "env"
	Install  Kind = "install"
	Settings Kind = "settings"
	GPU      Kind = "gpu"
	Memory   Kind = "memory"
	Timeout  Kind = "timeout"
)

const maxValue = 4096

// Grant is a kind, and its value in the one form that New gives it.
type Grant struct {
	Kind  Kind
	Value string
}

type rule struct {
	kind Kind
	// lets completes "Let cells ...", with %s for the value.
	lets string
	// example and normalise are unset for a kind that takes no value.
	example   string
	normalise func(string) (string, error)
}

var rules = []rule{
	{Project, "read and write the project %s", "", nil},
	{Read, "read %s", "../data", cleanPath},
	{Write, "read and write %s", "../models", cleanPath},
	{Connect, "connect to %s", "example.org:443", cleanTarget},
	{Expose, "be reached on port %s of this machine's loopback", "8501", cleanPort},
	{Env, "see your variable %s", "API_KEY", cleanName},
	{Install, "install packages from your package index", "", nil},
	{Settings, "use your IPython and matplotlib settings and your git identity", "", nil},
	{GPU, "use this machine's GPU", "", nil},
	{Memory, "use %s of memory", "8g", cleanSize},
	{Timeout, "run for %s each", "1h", cleanTime},
}

func ruleOf(kind Kind) (rule, bool) {
	i := slices.IndexFunc(rules, func(r rule) bool { return r.kind == kind })
	if i < 0 {
		return rule{}, false
	}
	return rules[i], true
}

// Kinds lists the kinds' names.
func Kinds() []string {
	names := make([]string, len(rules))
	for i, r := range rules {
		names[i] = string(r.kind)
	}
	return names
}

// Examples returns a grant of each kind.
func Examples() []Grant {
	examples := make([]Grant, len(rules))
	for i, r := range rules {
		examples[i] = Grant{r.kind, r.example}
	}
	return examples
}

// Parse reads KIND, KIND=VALUE or KIND VALUE.
func Parse(text string) (Grant, error) {
	text = strings.TrimSpace(text)
	end := strings.IndexFunc(text, func(r rune) bool { return r == '=' || unicode.IsSpace(r) })
	if end < 0 {
		return New(Kind(text), "")
	}
	value := strings.TrimPrefix(strings.TrimSpace(text[end:]), "=")
	return New(Kind(text[:end]), strings.TrimSpace(value))
}

// New checks a grant. The value may come from a box: after this it is safe to show.
func New(kind Kind, value string) (Grant, error) {
	r, known := ruleOf(Kind(strings.ToLower(string(kind))))
	switch {
	case !known:
		return Grant{}, fmt.Errorf("%.40q is no kind of grant; use one of %s", string(kind), strings.Join(Kinds(), ", "))
	case r.normalise == nil && value != "":
		return Grant{}, fmt.Errorf("%s takes no value; remove %.80q", r.kind, value)
	case r.normalise == nil:
		return Grant{Kind: r.kind}, nil
	case value == "":
		return Grant{}, fmt.Errorf("%s needs a value, such as %s", r.kind, r.example)
	case len(value) > maxValue || !IsShowable(value):
		return Grant{}, fmt.Errorf("the value of %s, %.80q, is too long or has a character that cannot be shown", r.kind, value)
	}
	value, err := r.normalise(value)
	if err != nil {
		return Grant{}, fmt.Errorf("%s: %w", r.kind, err)
	}
	return Grant{r.kind, value}, nil
}

// IsShowable reports whether text looks like what it is: it has no control character, and none that
// changes the direction of text or takes no room.
func IsShowable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) })
}

// String returns the form that --allow and kern-kernel.toml take.
func (g Grant) String() string {
	if g.Value == "" {
		return string(g.Kind)
	}
	return string(g.Kind) + "=" + g.Value
}

// Flag returns the flag that makes the grant, for a shell.
func (g Grant) Flag() string { return "--allow " + Quote(g.String()) }

// Command returns the command that records the grant, for a shell.
func (g Grant) Command() string { return "kern-kernel allow " + g.words() }

// Directive returns the line that asks for the grant in a cell.
func (g Grant) Directive() string { return "%kern allow " + g.words() }

func (g Grant) words() string {
	if g.Value == "" {
		return string(g.Kind)
	}
	return string(g.Kind) + " " + Quote(g.Value)
}

// Quote returns text as one word for a shell.
func Quote(text string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-:=,@+", r)
	}
	if !strings.ContainsFunc(text, special) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Lets completes "Let cells ...". place is the real path of a path or a project.
func (g Grant) Lets(place string) string {
	r, _ := ruleOf(g.Kind)
	subject := g.Value
	switch {
	case g.IsPath() && place != "" && place != g.Value:
		subject = place + " (where " + g.Value + " leads)"
	case g.Kind == Project:
		subject = place
	case g.Kind == Connect && !hasPort(g.Value):
		subject += " on ports 80 and 443"
	}
	return strings.TrimSpace(strings.Replace(r.lets, "%s", subject, 1))
}

// IsPath reports whether the value is a path.
func (g Grant) IsPath() bool { return g.Kind == Read || g.Kind == Write }

// IsLimit reports whether the grant replaces an earlier one of its kind.
func (g Grant) IsLimit() bool { return g.Kind == Memory || g.Kind == Timeout }

// From returns the grant with a relative path taken from dir, and ~ expanded.
func (g Grant) From(dir string) Grant {
	if !g.IsPath() {
		return g
	}
	g.Value = hostpath.ExpandHome(g.Value)
	if !filepath.IsAbs(g.Value) {
		g.Value = filepath.Join(dir, g.Value)
	}
	return g
}

// Covers reports whether g allows all that other does. Paths must be absolute, and links are not followed.
func (g Grant) Covers(other Grant) bool {
	switch {
	case g.Kind == Write && other.IsPath(), g.Kind == Read && other.Kind == Read:
		return other.Value == g.Value || strings.HasPrefix(other.Value, g.Value+"/")
	case g.Kind == Connect && other.Kind == Connect:
		return coversTarget(g.Value, other.Value)
	}
	return g == other
}

func cleanPath(path string) (string, error) { return filepath.Clean(path), nil }

func cleanName(name string) (string, error) {
	name = strings.TrimPrefix(name, "$")
	if before, _, hasValue := strings.Cut(name, "="); hasValue { // the value may be a secret
		return "", fmt.Errorf("give only the name, %.80s; the value comes from your own variable", before)
	}
	odd := func(r rune) bool {
		return r > unicode.MaxASCII || r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}
	if name == "" || unicode.IsDigit(rune(name[0])) || strings.ContainsFunc(name, odd) {
		return "", errors.New("give one variable's name, of letters, digits and underscores")
	}
	return name, nil
}

// cleanSize and cleanTime keep the user's spelling, since formatting would round it.
func cleanSize(text string) (string, error) {
	_, err := units.ParseSize(text)
	return text, err
}

func cleanTime(text string) (string, error) {
	_, err := units.ParseDuration(text)
	return text, err
}
