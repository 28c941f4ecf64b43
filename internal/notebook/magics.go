package notebook

import (
	"regexp"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/language"
)

// What Jupytext turns into a comment. It does the same to such a line that is a comment already,
// so each line loses one #.
var (
	commentedMagic = regexp.MustCompile(`^\s*(?:# ?)+(?:` +
		`%{1,3}[A-Za-z]` + // a magic
		`|\s*[!?]\s*[A-Za-z.~$\\/{}]` + // a shell command, or a request for help
		`|\s*[A-Za-z_][\w$, ]*=\s*(?:%{1,3}[A-Za-z]|![A-Za-z./~$])` + // the value of either
		`|\S*\?\s*$)`) // help again
	commentedCommand = regexp.MustCompile(`^(?:# ?)+(?:cat|cd|copy|cp|ddir|echo|ldir|ls|mkdir|mv|ren|rm|rmdir)(?:\s?$|\s[^=,])`)
	optedOut         = regexp.MustCompile(`^[\s#]*%.*#\s*noescape`)

	liveMagic = regexp.MustCompile(`^\s*(?:[\w, ]+=\s*)?(?:%{1,2}[A-Za-z]|![^=])|^\s*(?:\?+[\w.]+|[\w.]+\?+)\s*$`)
)

// restoreMagics undoes what Jupytext did to the magics in the lines of a cell.
func restoreMagics(lines []string, syntax *language.Syntax) {
	continued := false
	for i, quoted := range quotedLines(lines, syntax) {
		line := lines[i]
		isMagic := commentedMagic.MatchString(line) && !optedOut.MatchString(line) || commentedCommand.MatchString(line)
		text, isComment := cutComment(line)
		continued = !quoted && isComment && (continued || isMagic)
		if continued {
			lines[i] = line[:strings.IndexAny(line, "#/")] + text
			continued = strings.HasSuffix(strings.TrimSpace(line), `\`)
		}
	}
}

// needsIPython reports whether a script has magics, or calls get_ipython with no fallback.
func needsIPython(lines []string, syntax *language.Syntax) bool {
	calls, recovers := false, false
	for i, quoted := range quotedLines(lines, syntax) {
		if _, isComment := cutComment(lines[i]); quoted || isComment {
			continue
		}
		if liveMagic.MatchString(lines[i]) {
			return true
		}
		calls = calls || strings.Contains(lines[i], "get_ipython()")
		recovers = recovers || strings.Contains(lines[i], "NameError")
	}
	return calls && !recovers
}
