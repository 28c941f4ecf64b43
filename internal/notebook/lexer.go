package notebook

import (
	"strings"
)

// quotedLines reports for each line whether it starts inside a string or a block comment, where a
// cell marker is only text. A string that never closes is the interpreter's to report, and hides
// no markers.
func quotedLines(lines []string, language string) []bool {
	quoted := make([]bool, len(lines))
	closer, opened := "", 0
	for i, line := range lines {
		if quoted[i] = closer != ""; !quoted[i] {
			opened = i
		}
		closer = scanLine(line, closer, language == JavaScript)
	}
	if closer != "" {
		clear(quoted[opened:])
	}
	return quoted
}

// scanLine takes the delimiter that would close what is open at the start of line, and returns the
// one for its end.
func scanLine(line, closer string, javascript bool) string {
	if head := strings.TrimSpace(line); closer == "" && (strings.HasPrefix(head, "#") || strings.HasPrefix(head, "%")) {
		return ""
	}
	for i := 0; i < len(line); {
		rest, step := line[i:], 1
		switch {
		case closer != "" && closer != "*/" && rest[0] == '\\':
			step = 2
		case closer != "":
			if strings.HasPrefix(rest, closer) {
				closer, step = "", len(closer)
			}
		case javascript && strings.HasPrefix(rest, "//"), !javascript && rest[0] == '#':
			return ""
		case javascript && strings.HasPrefix(rest, "/*"):
			closer, step = "*/", 2
		case javascript && (rest[0] == '`' || rest[0] == '/' && startsRegexp(line[:i])):
			closer = rest[:1]
		case !javascript && (strings.HasPrefix(rest, `"""`) || strings.HasPrefix(rest, "'''")):
			closer, step = rest[:3], 3
		case rest[0] == '"', rest[0] == '\'':
			closer = rest[:1]
		}
		i += step
	}
	if len(closer) == 1 && closer != "`" && !strings.HasSuffix(line, `\`) {
		return ""
	}
	return closer
}

// startsRegexp reports whether a slash after the given JavaScript opens a literal, not a division.
func startsRegexp(before string) bool {
	before = strings.TrimRight(before, " \t")
	return before == "" || strings.ContainsAny(before[len(before)-1:], "(,=:[!&|?{;>") || strings.HasSuffix(before, "return")
}
