package params

import (
	"math"
	"math/big"

	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/pyjson"
)

// literal returns code that evaluates to value and does nothing else.
func (s *Set) literal(value any) string {
	return string(appendLiteral(nil, value, s.Language.Syntax))
}

func appendLiteral(dst []byte, value any, syntax *language.Syntax) []byte {
	switch value := value.(type) {
	case []any:
		dst = append(dst, '[')
		for i, item := range value {
			dst = appendLiteral(comma(dst, i), item, syntax)
		}
		return append(dst, ']')
	case pyjson.Members:
		dst = append(dst, '{')
		for i, m := range value {
			dst = append(comma(dst, i), syntax.Key(m.Name)+": "...)
			dst = appendLiteral(dst, m.Value, syntax)
		}
		return append(dst, '}')
	}
	return append(dst, syntax.Scalar(value)...)
}

func comma(dst []byte, index int) []byte {
	if index == 0 {
		return dst
	}
	return append(dst, ", "...)
}

// jsonValue returns value as the notebook's metadata holds it. NaN and the infinities become text,
// since a browser could not open the notebook otherwise.
func jsonValue(value any) any {
	switch value := value.(type) {
	case *big.Int:
		return pyjson.Number(value.String())
	case float64:
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return string(pyjson.Float(value))
		}
		return pyjson.Float(value)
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
