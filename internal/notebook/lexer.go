package notebook

import (
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/language"
)

// quotedLines reports for each line whether it starts inside a string or a block comment, where a
// cell marker is only text. A string that never closes is the interpreter's to report, and hides
// no markers.
func quotedLines(lines []string, syntax *language.Syntax) []bool {
	quoted := make([]bool, len(lines))
	closer, opened := "", 0
	for i, line := range lines {
		quoted[i] = closer != ""
		if !quoted[i] {
			opened = i
		}
		closer = scanLine(line, closer, syntax)
	}
	if closer != "" {
		clear(quoted[opened:])
	}
	return quoted
}

// scanLine takes the delimiter that would close what is open at the start of line, and returns the
// one for its end.
func scanLine(line, closer string, syntax *language.Syntax) string {
	if head := strings.TrimSpace(line); closer == "" && (strings.HasPrefix(head, "#") || strings.HasPrefix(head, "%")) {
		return ""
	}
	for i := 0; i < len(line); {
		rest, step := line[i:], 1
		switch {
		case closer != "" && closer != syntax.BlockClose && rest[0] == '\\':
			step = 2
		case closer != "":
			if strings.HasPrefix(rest, closer) {
				closer, step = "", len(closer)
			}
		case strings.HasPrefix(rest, syntax.Comment):
			return ""
		case syntax.BlockOpen != "" && strings.HasPrefix(rest, syntax.BlockOpen):
			closer, step = syntax.BlockClose, len(syntax.BlockOpen)
		case syntax.LongQuote(rest) != "":
			closer = syntax.LongQuote(rest)
			step = len(closer)
		case rest[0] == '"', rest[0] == '\'', rest[0] == '/' && syntax.RegexpLiterals && startsRegexp(line[:i]):
			closer = rest[:1]
		}
		i += step
	}
	if len(closer) == 1 && syntax.LongQuote(closer) == "" && !strings.HasSuffix(line, `\`) {
		return ""
	}
	return closer
}

// startsRegexp reports whether a slash after the given JavaScript opens a literal, not a division.
func startsRegexp(before string) bool {
	before = strings.TrimRight(before, " \t")
	return before == "" || strings.ContainsAny(before[len(before)-1:], "(,=:[!&|?{;>") || strings.HasSuffix(before, "return")
}
