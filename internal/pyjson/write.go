package pyjson

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Lines is a text that is written as an array of its lines, as Python's splitlines(True) gives them.
type Lines string

// Indent appends v as json.dumps(v, indent=1, sort_keys=True, ensure_ascii=False) writes it.
// It panics on a type that is neither Lines nor one that Parse returns.
func Indent(dst []byte, v any) []byte { return appendValue(dst, v, 0) }

// Compact appends v on one line, with sorted names.
func Compact(dst []byte, v any) []byte { return appendValue(dst, v, oneLine) }

// oneLine is a depth that stays negative however deep a value nests.
const oneLine = -1 << 30

func appendValue(dst []byte, v any, depth int) []byte {
	switch v := v.(type) {
	case nil:
		return append(dst, "null"...)
	case bool:
		return fmt.Append(dst, v)
	case Number:
		return append(dst, v...)
	case string:
		return AppendString(dst, v)
	case Lines:
		dst = append(dst, '[')
		count := 0
		for rest := string(v); rest != ""; count++ {
			end := lineEnd(rest)
			dst, rest = AppendString(startItem(dst, count, depth), rest[:end]), rest[end:]
		}
		return endItems(dst, count, depth, ']')
	case []any:
		dst = append(dst, '[')
		for i, item := range v {
			dst = appendValue(startItem(dst, i, depth), item, depth+1)
		}
		return endItems(dst, len(v), depth, ']')
	case Object:
		dst = append(dst, '{')
		for i, name := range slices.Sorted(maps.Keys(v)) {
			dst = append(AppendString(startItem(dst, i, depth), name), ": "...)
			dst = appendValue(dst, v[name], depth+1)
		}
		return endItems(dst, len(v), depth, '}')
	}
	panic(fmt.Sprintf("pyjson: cannot write a %T", v))
}

func startItem(dst []byte, index, depth int) []byte {
	if index > 0 {
		dst = append(dst, ',')
	}
	return newline(dst, depth+1)
}

func endItems(dst []byte, count, depth int, bracket byte) []byte {
	if count > 0 {
		dst = newline(dst, depth)
	}
	return append(dst, bracket)
}

func newline(dst []byte, depth int) []byte {
	if depth < 0 {
		return dst
	}
	dst = append(dst, '\n')
	for range depth {
		dst = append(dst, ' ')
	}
	return dst
}

// lineEnd returns the length of the first line of s, with its ending.
func lineEnd(s string) int {
	for i, r := range s {
		switch r {
		case '\r':
			if strings.HasPrefix(s[i:], "\r\n") {
				return i + 2
			}
			return i + 1
		case '\n', '\v', '\f', 0x1c, 0x1d, 0x1e, 0x85, 0x2028, 0x2029:
			return i + utf8.RuneLen(r)
		}
	}
	return len(s)
}

// AppendString appends s as a JSON string. A byte that is not UTF-8 becomes U+FFFD.
func AppendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	start := 0
	for i := 0; i < len(s); {
		c := s[i]
		if ' ' <= c && c < utf8.RuneSelf && c != '"' && c != '\\' {
			i++
			continue
		}
		r, size := DecodeRune(s[i:])
		if size > 1 && !utf16.IsSurrogate(r) {
			i += size
			continue
		}
		dst = append(dst, s[start:i]...)
		if short := strings.IndexByte("\n\"\\\b\f\r\t", c); short >= 0 {
			dst = append(dst, '\\', `n"\bfrt`[short])
		} else {
			dst = fmt.Appendf(dst, `\u%04x`, r)
		}
		i += size
		start = i
	}
	return append(append(dst, s[start:]...), '"')
}
