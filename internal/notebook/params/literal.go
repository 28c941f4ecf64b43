package params

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kern-kernel/kern-kernel/internal/notebook"
	"github.com/kern-kernel/kern-kernel/internal/pyjson"
)

// literal returns code that evaluates to value and does nothing else.
func (s *Set) literal(value any) string {
	if s.Language == notebook.JavaScript {
		return string(appendLiteral(nil, value, javaScriptScalar))
	}
	return string(appendLiteral(nil, value, pythonScalar))
}

// key marks a string that names a member.
type key string

func appendLiteral(dst []byte, value any, scalar func(any) string) []byte {
	switch value := value.(type) {
	case []any:
		dst = append(dst, '[')
		for i, item := range value {
			dst = appendLiteral(comma(dst, i), item, scalar)
		}
		return append(dst, ']')
	case pyjson.Members:
		dst = append(dst, '{')
		for i, m := range value {
			dst = append(comma(dst, i), scalar(key(m.Name))+": "...)
			dst = appendLiteral(dst, m.Value, scalar)
		}
		return append(dst, '}')
	}
	return append(dst, scalar(value)...)
}

func comma(dst []byte, index int) []byte {
	if index == 0 {
		return dst
	}
	return append(dst, ", "...)
}

func pythonScalar(value any) string {
	switch value := value.(type) {
	case nil:
		return "None"
	case bool:
		if value {
			return "True"
		}
		return "False"
	case key:
		return pythonString(string(value))
	case string:
		return pythonString(value)
	case float64:
		if !isFinite(value) {
			return "float('" + strings.ToLower(strings.TrimPrefix(fmt.Sprint(value), "+")) + "')"
		}
		return floatText(value)
	}
	return fmt.Sprint(value)
}

// pythonString escapes as Python's unicode_escape codec does, so the cell is the same as papermill's.
func pythonString(text string) string {
	out := []byte{'"'}
	for text != "" {
		r, size := pyjson.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			r = 0xDC00 + rune(text[0]) // how Python holds a byte of a file name that is not UTF-8
		}
		text = text[size:]
		switch short := strings.IndexRune("\"\\\n\r\t", r); {
		case short >= 0:
			out = append(out, '\\', `"\nrt`[short])
		case ' ' <= r && r <= '~':
			out = append(out, byte(r))
		case r <= 0xff:
			out = fmt.Appendf(out, `\x%02x`, r)
		case r <= 0xffff:
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = fmt.Appendf(out, `\U%08x`, r)
		}
	}
	return string(append(out, '"'))
}

func javaScriptScalar(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case key:
		if value == "__proto__" { // as a plain key it would set the prototype
			return `["__proto__"]`
		}
		return javaScriptScalar(string(value))
	case string:
		return string(pyjson.AppendString(nil, value))
	case *big.Int:
		if value.BitLen() > 53 {
			return value.String() + "n"
		}
	case float64:
		if math.IsInf(value, 0) {
			return strings.TrimPrefix(fmt.Sprint(value), "+") + "inity"
		}
	}
	return fmt.Sprint(value)
}

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

// floatText is Python's repr of a finite float.
func floatText(f float64) string {
	if size := math.Abs(f); size != 0 && (size < 1e-4 || size >= 1e16) {
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	text := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

// jsonValue returns value as the notebook's metadata holds it. NaN and the infinities become text,
// since a browser could not open the notebook otherwise.
func jsonValue(value any) any {
	switch value := value.(type) {
	case *big.Int:
		return pyjson.Number(value.String())
	case float64:
		if !isFinite(value) {
			return javaScriptScalar(value)
		}
		return pyjson.Number(floatText(value))
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = jsonValue(item)
		}
		return list
	case pyjson.Members:
		object := make(pyjson.Object, len(value))
		for _, m := range value {
			object[m.Name] = jsonValue(m.Value)
		}
		return object
	}
	return value
}
