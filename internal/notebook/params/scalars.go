package params

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/language"
)

// maxDigits is the longest integer that Python reads. Longer digit strings stay text, as in papermill.
const maxDigits = 4300

// typed reads a value from the command line.
func (s *Set) typed(text string) any {
	// Python's words count in every language, as they do in papermill.
	for _, syntax := range []*language.Syntax{language.Default().Syntax, s.Language.Syntax} {
		if value, ok := syntax.Constants[text]; ok {
			return value
		}
	}
	if number := decimal(strings.TrimSpace(text)); number != nil {
		return number
	}
	return text
}

// decimal reads text as Python's int() or else float() does, and returns nil if neither would.
func decimal(text string) any {
	for i := range len(text) {
		if text[i] == '_' && (i == 0 || i == len(text)-1 || !isDigits(text[i-1:i]) || !isDigits(text[i+1:i+2])) {
			return nil
		}
	}
	text = strings.ReplaceAll(text, "_", "")
	_, digits := cutSign(text)
	switch {
	case len(digits) > maxDigits, strings.ContainsAny(text, "xX"):
		return nil
	case isDigits(digits):
		n, _ := new(big.Int).SetString(text, 10)
		return n
	case strings.EqualFold(digits, "nan"):
		return math.NaN()
	}
	// A number too large for a float is more likely a hash, such as 12e34567, than infinity.
	if f, err := strconv.ParseFloat(text, 64); err == nil {
		return f
	}
	return nil
}

// plainScalar reads an unquoted YAML value by the YAML 1.1 rules that papermill uses, with two
// exceptions from YAML 1.2 where those rules surprise: 1e-3 is a number, and 12:30 is text.
func plainScalar(text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON":
		return true
	case "false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF":
		return false
	case ".nan", ".NaN", ".NAN":
		return math.NaN()
	}
	sign, digits := cutSign(text)
	switch {
	case digits == ".inf", digits == ".Inf", digits == ".INF":
		return math.Inf(sign)
	case digits == "" || len(digits) > maxDigits || digits[0] != '.' && !isDigits(digits[:1]):
		return text
	case strings.HasPrefix(digits, "0x"), strings.HasPrefix(digits, "0b"), hasLeadingZero(text) && !strings.Contains(text, "."):
		if n, ok := new(big.Int).SetString(text, 0); ok {
			return n
		}
	default:
		if number := decimal(text); number != nil {
			return number
		}
	}
	return text
}

func cutSign(text string) (sign int, rest string) {
	if rest, ok := strings.CutPrefix(text, "-"); ok {
		return -1, rest
	}
	return 1, strings.TrimPrefix(text, "+")
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// hasLeadingZero reports whether text looks like a code, such as 007, whose zeros a number loses.
func hasLeadingZero(text string) bool {
	_, digits := cutSign(strings.TrimSpace(text))
	return len(digits) > 1 && digits[0] == '0' && isDigits(digits[1:2])
}

func isNumber(value any) bool {
	switch value.(type) {
	case *big.Int, float64:
		return true
	}
	return false
}
