// Package params reads a notebook's parameters and injects them as papermill does: in a new cell
// after the one tagged "parameters".
package params

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/notebook"
	"github.com/kern-kernel/kern-kernel/internal/pyjson"
)

const (
	defaultsTag = "parameters"
	injectedTag = "injected-parameters"
)

// Set is the parameters of one run, in the order in which they were first given. A value is nil, a
// bool, a string, a *big.Int, a float64, a []any or pyjson.Members.
type Set struct {
	// Language must have a Syntax.
	Language *language.Language
	// Warn is told of each value that may not mean what its author meant. It must be set.
	Warn func(message string)

	values mapping
}

// mapping is pyjson.Members in which a repeated name keeps its place and takes the later value.
type mapping struct {
	members pyjson.Members
	index   map[string]int
}

func (m *mapping) set(name string, value any) {
	if i, ok := m.index[name]; ok {
		m.members[i].Value = value
		return
	}
	if m.index == nil {
		m.index = map[string]int{}
	}
	m.index[name] = len(m.members)
	m.members = append(m.members, pyjson.Member{Name: name, Value: value})
}

// Add reads NAME=VALUE. The value is True, False, None or a number if Python would read it so, and
// otherwise text.
func (s *Set) Add(pair string) error {
	name, text, err := cutPair(pair)
	if err != nil {
		return err
	}
	value := s.typed(text)
	if isNumber(value) && hasLeadingZero(text) {
		s.warnf("%s=%s is read as the number %s; use -r to pass it as text", name, text, s.literal(value))
	} else if value == "true" || value == "false" {
		s.warnf("%s=%s is read as text; Python's booleans are True and False", name, text)
	}
	return s.put(name, value)
}

// AddRaw reads NAME=VALUE, with the value as text.
func (s *Set) AddRaw(pair string) error {
	name, text, err := cutPair(pair)
	if err != nil {
		return err
	}
	return s.put(name, text)
}

func cutPair(pair string) (name, value string, err error) {
	name, value, ok := strings.Cut(pair, "=")
	if !ok {
		return "", "", fmt.Errorf("%q has no '='; write NAME=VALUE", pair)
	}
	return strings.TrimSpace(name), value, nil
}

func (s *Set) warnf(format string, args ...any) { s.Warn(fmt.Sprintf(format, args...)) }

// put refuses a name that is not a variable's, since names are written into code unquoted.
func (s *Set) put(name string, value any) error {
	syntax := s.Language.Syntax
	valid := name != ""
	for i, r := range name {
		valid = valid && (unicode.IsLetter(r) || strings.ContainsRune(syntax.NameSymbols, r) || i > 0 && (unicode.IsDigit(r) || unicode.IsMark(r)))
	}
	if !valid {
		return fmt.Errorf("%.60q cannot be a variable's name; use letters, digits and underscores, and no digit first", name)
	}
	if syntax.IsKeyword(name) {
		return fmt.Errorf("%q cannot be a variable's name, since it is a keyword in %s", name, s.Language.Jupyter.Name)
	}
	s.values.set(name, value)
	return nil
}

// Inject adds the cell that assigns the parameters, in place of one from an earlier run if there is
// one. With no parameters it does nothing.
func (s *Set) Inject(nb *notebook.Notebook) {
	if len(s.values.members) == 0 {
		return
	}
	find := func(tag string) int {
		return slices.IndexFunc(nb.Cells, func(c *notebook.Cell) bool { return c.HasTag(tag) })
	}
	defaults := find(defaultsTag)
	if defaults < 0 {
		s.warnf("no cell is tagged %q, so the parameters are set first and any cell may overwrite them", defaultsTag)
	} else {
		s.warnUnknown(nb.Cells[defaults].Source)
	}
	cell, index := notebook.NewCell(notebook.Code, s.code(), injectedTag), defaults+1
	if earlier := find(injectedTag); earlier >= 0 {
		cell.ID, index = nb.Cells[earlier].ID, earlier
		nb.Cells = slices.Delete(nb.Cells, earlier, earlier+1)
	}
	nb.Insert(index, cell)
	if slices.ContainsFunc(nb.Cells[index+1:], func(c *notebook.Cell) bool { return c.HasTag(defaultsTag) }) {
		s.warnf("a cell tagged %q comes after the injected values and may overwrite them; keep all defaults in one cell, above any tagged %q", defaultsTag, injectedTag)
	}

	record := notebook.Object{}
	maps.Copy(record, notebook.Child(nb.Metadata, "papermill"))
	record["parameters"] = jsonValue(s.values.members)
	nb.Metadata["papermill"] = record
}

func (s *Set) warnUnknown(defaults string) {
	known := map[string]bool{}
	for _, word := range regexp.MustCompile(`[\pL\pM\pN_$]+`).FindAllString(defaults, -1) {
		known[word] = true
	}
	for _, m := range s.values.members {
		if !known[m.Name] {
			s.warnf("the %q cell does not mention %s", defaultsTag, m.Name)
		}
	}
}

func (s *Set) code() string {
	syntax := s.Language.Syntax
	code := []byte(syntax.Comment + " Parameters\n")
	for _, m := range s.values.members {
		code = fmt.Appendf(code, syntax.Assignment+"\n", m.Name, s.literal(m.Value))
	}
	return string(code)
}
