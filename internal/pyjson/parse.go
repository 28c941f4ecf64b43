// Package pyjson reads and writes JSON as Python's json module does, which is what defines a
// notebook file. Go's JSON libraries refuse or alter three things that real notebooks hold: NaN and
// Infinity, lone surrogates, and numbers beyond 64 bits. A saved notebook must also match
// nbformat's byte for byte, or a run would show up as a change to every line. All other JSON is
// written by package jsonio.
//
// A value is nil, a bool, a Number, a string, a []any or an Object. A lone surrogate is held in a
// string as its three-byte WTF-8 form.
package pyjson

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// MaxDepth is how deep arrays and objects may nest.
	MaxDepth = 500
	// MaxValues is how many values one text may hold. It bounds the memory that parsing takes.
	MaxValues = 20_000_000

	// maxGrowth bounds how many times longer a text gets once Indent gives each value a line.
	maxGrowth = 16
)

// Number is a number as it was written, or NaN, Infinity or -Infinity.
type Number string

// Int returns n as a Number.
func Int(n int) Number { return Number(strconv.Itoa(n)) }

// Float returns f as Python writes it.
func Float(f float64) Number {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return Number(strconv.FormatFloat(f, 'e', -1, 64))
	}
	text := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return Number(text)
}

// Object is a JSON object. Of two members with one name, the later wins.
type Object = map[string]any

// Member is one name and value of an object.
type Member struct {
	Name  string
	Value any
}

// Members is an object that keeps its order and its repeated names.
type Members []Member

// Parse reads one JSON value. Its errors give the line and column.
func Parse(text string) (any, error) {
	return ParseShallow(text, MaxDepth)
}

// ParseShallow is Parse with a lower limit on nesting.
func ParseShallow(text string, maxDepth int) (any, error) {
	return (&parser{text: text, maxDepth: maxDepth}).document()
}

// ParseSettings is Parse for files that people type: it allows comments and trailing commas, and
// gives Members in place of each Object.
func ParseSettings(text string) (any, error) {
	return (&parser{text: text, maxDepth: MaxDepth, settings: true}).document()
}

type parser struct {
	text     string
	pos      int
	values   int
	maxDepth int
	indents  int
	settings bool
}

func (p *parser) document() (any, error) {
	if hasTooManyValues(p.text) {
		return nil, LimitError{fmt.Errorf("it has more than %d JSON values, which is the limit", MaxValues)}
	}
	v, err := p.value(0)
	if err != nil {
		return nil, err
	}
	p.peek()
	if p.pos < len(p.text) {
		return nil, p.expected("the end of the file")
	}
	return v, nil
}

// peek skips white space and returns the next byte, or 0 at the end.
func (p *parser) peek() byte {
	for ; p.pos < len(p.text); p.pos++ {
		if c := p.text[p.pos]; c != ' ' && c != '\n' && c != '\r' && c != '\t' && (!p.settings || !p.skipComment()) {
			return c
		}
	}
	return 0
}

// skipComment moves to the last byte of the comment at hand, if there is one.
func (p *parser) skipComment() bool {
	rest := p.text[p.pos:]
	switch {
	case strings.HasPrefix(rest, "//"):
		line, _, _ := strings.Cut(rest, "\n")
		p.pos += len(line) - 1
	case strings.HasPrefix(rest, "/*") && strings.Contains(rest[2:], "*/"):
		p.pos += strings.Index(rest[2:], "*/") + 3
	default:
		return false
	}
	return true
}

func (p *parser) errorf(format string, args ...any) error {
	before := p.text[:p.pos]
	column := 1 + utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	return fmt.Errorf("line %d, column %d: %s", 1+strings.Count(before, "\n"), column, fmt.Sprintf(format, args...))
}

func (p *parser) cutOff() error {
	p.pos = len(p.text)
	return p.errorf("the JSON is cut off here; get a complete copy of the file")
}

func (p *parser) expected(what string) error {
	// At most five bytes with no closing bracket are a number, word or escape that lost its end.
	rest := strings.TrimSpace(p.text[p.pos:])
	if rest == "" || p.values > 1 && len(rest) <= 5 && !strings.ContainsAny(rest, "]}") && !strings.HasPrefix(what, "the end") {
		return p.cutOff()
	}
	found, _ := utf8.DecodeRuneInString(p.text[p.pos:])
	return p.errorf("expected %s, found %q", what, found)
}

func (p *parser) value(depth int) (any, error) {
	p.values++
	p.indents += depth
	if p.indents > maxGrowth*len(p.text)+4096 {
		return nil, LimitError{p.errorf("nested so deep that indenting would make it over %d times as long, which is the limit", maxGrowth)}
	}
	c := p.peek()
	if (c == '{' || c == '[') && depth == p.maxDepth {
		return nil, LimitError{p.errorf("nested more than %d deep, which is the limit", p.maxDepth)}
	}
	switch {
	case c == '{':
		return p.object(depth + 1)
	case c == '[':
		list := []any{}
		err := p.items(']', func() error {
			v, err := p.value(depth + 1)
			list = append(list, v)
			return err
		})
		return list, err
	case c == '"':
		return p.string()
	case p.take("null"):
		return nil, nil
	case p.take("true"):
		return true, nil
	case p.take("false"):
		return false, nil
	}
	return p.number()
}

func (p *parser) take(word string) bool {
	found := strings.HasPrefix(p.text[p.pos:], word)
	if found {
		p.pos += len(word)
	}
	return found
}

// items calls item for each entry between the bracket at hand and end.
func (p *parser) items(end byte, item func() error) error {
	p.pos++
	for more := p.peek() != end; more; {
		if err := item(); err != nil {
			return err
		}
		more = p.peek() != end
		if !more {
			break
		}
		if !p.take(",") {
			return p.expected("',' or '" + string(end) + "'")
		}
		comma := p.pos - 1
		more = p.peek() != end
		if !more && !p.settings {
			p.pos = comma
			return p.errorf("JSON allows no comma before '%c'; remove it", end)
		}
	}
	p.pos++
	return nil
}

func (p *parser) object(depth int) (any, error) {
	members := Members{}
	err := p.items('}', func() error {
		if p.peek() != '"' {
			return p.expected("a name in double quotes")
		}
		name, err := p.string()
		if err != nil {
			return err
		}
		p.peek()
		if !p.take(":") {
			return p.expected("':'")
		}
		v, err := p.value(depth)
		members = append(members, Member{name, v})
		return err
	})
	if err != nil || p.settings {
		return members, err
	}
	object := make(Object, len(members))
	for _, m := range members {
		object[m.Name] = m.Value
	}
	return object, nil
}

func (p *parser) number() (any, error) {
	start := p.pos
	negative := p.take("-")
	if p.take("Infinity") || !negative && p.take("NaN") {
		return Number(p.text[start:p.pos]), nil
	}
	if !p.take("0") && !p.digits() {
		return nil, p.expected("a JSON value")
	}
	if p.take(".") && !p.digits() {
		return nil, p.expected("a digit")
	}
	if p.take("e") || p.take("E") {
		_ = p.take("+") || p.take("-")
		if !p.digits() {
			return nil, p.expected("a digit")
		}
	}
	return Number(p.text[start:p.pos]), nil
}

func (p *parser) digits() bool {
	start := p.pos
	for p.pos < len(p.text) && '0' <= p.text[p.pos] && p.text[p.pos] <= '9' {
		p.pos++
	}
	return p.pos > start
}

func (p *parser) string() (string, error) {
	p.pos++
	var out []byte
	for start := p.pos; p.pos < len(p.text); {
		switch c := p.text[p.pos]; {
		case c == '"':
			tail := p.text[start:p.pos]
			p.pos++
			if out == nil {
				return tail, nil
			}
			return string(append(out, tail...)), nil
		case c == '\\':
			out = append(out, p.text[start:p.pos]...)
			p.pos++
			r, err := p.escape()
			if err != nil {
				return "", err
			}
			out, start = appendRune(out, r), p.pos
		case c < ' ' && c != '\t':
			return "", p.expected(`a closing '"'`)
		default:
			p.pos++
		}
	}
	return "", p.cutOff()
}

func (p *parser) escape() (rune, error) {
	if p.pos < len(p.text) {
		if i := strings.IndexByte(`"\/bfnrt`, p.text[p.pos]); i >= 0 {
			p.pos++
			return rune("\"\\/\b\f\n\r\t"[i]), nil
		}
	}
	r, ok := hexEscape(p.text[p.pos:], "u")
	if !ok {
		return 0, p.expected(`an escape such as \n (write a backslash as \\)`)
	}
	p.pos += len("u0000")
	if low, ok := hexEscape(p.text[p.pos:], `\u`); ok {
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			p.pos += len(`\u0000`)
			return pair, nil
		}
	}
	return r, nil
}

func hexEscape(s, prefix string) (rune, bool) {
	s, ok := strings.CutPrefix(s, prefix)
	if !ok || len(s) < 4 {
		return 0, false
	}
	n, err := strconv.ParseUint(s[:4], 16, 16)
	return rune(n), err == nil
}

func appendRune(out []byte, r rune) []byte {
	if utf16.IsSurrogate(r) {
		return append(out, 0xED, 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
	}
	return utf8.AppendRune(out, r)
}

// DecodeRune is utf8.DecodeRuneInString for this package's strings: it also returns lone surrogates.
func DecodeRune(s string) (r rune, size int) {
	if len(s) >= 3 && s[0] == 0xED && s[1]&0xE0 == 0xA0 && s[2]&0xC0 == 0x80 {
		return 0xD000 | rune(s[1]&0x3F)<<6 | rune(s[2]&0x3F), 3
	}
	return utf8.DecodeRuneInString(s)
}
