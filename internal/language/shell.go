package language

import (
	"fmt"
	"strings"
)

// Shell describes a language that has a lasting shell: an interpreter that runs beside a kernel's own,
// and takes lines on a socket. Its source is in shim/NAME. Each input below is answered with the
// line "ID STATUS".
type Shell struct {
	Args []string
	// Start prepares it, given the folder of its source and the file in which an earlier shell may have
	// saved its state. The status is 0 if it took that state over.
	Start func(id uint64, dir, saved string) string
	// Cell sets variables, and runs code whose processes have tag.
	Cell func(id, tag uint64, variables map[string]string, code string) string

	// Runners are the programs that can run one command line, given as their last argument, best first.
	Runners [][]string
	// Complete returns where the word at the end of text starts, and a cell that prints its completions.
	Complete func(text string) (start int, cell string)
	// Check returns a cell that prints whether code is "complete", "incomplete" or "invalid".
	Check func(code string) string

	// Holder is what the box of a kernel in this language runs: it only keeps the box open.
	Holder *Language
}

// WithShell returns the language of the lasting shell.
func WithShell() *Language { return Bash }

var bashShell = &Shell{
	Args: []string{"--norc", "--noprofile", "--noediting", "-i"},
	Start: func(id uint64, dir, saved string) string {
		return fmt.Sprintf("source %s %s\n__kern_end %d 1\n", bashQuote(dir+"/shell.sh"), bashQuote(saved), id)
	},
	Cell: func(id, tag uint64, variables map[string]string, code string) string {
		var exports strings.Builder
		for name, value := range variables {
			fmt.Fprintf(&exports, "\\builtin export %s\n", bashQuote(name+"="+value))
		}
		// A cell that is cut short takes the rest of its line with it, so the answer has its own.
		return fmt.Sprintf(`%s\__kern_begin %d %s; \builtin source "$__kern_dir/cell.sh" </dev/null >&61 2>&62 61>&- 62>&-`+"\n"+
			`\__kern_end %d "$?"`+"\n", &exports, tag, bashQuote(code), id)
	},
	Runners:  [][]string{{"bash", "-c"}, {"sh", "-c"}},
	Complete: bashCompletions,
	Check:    func(code string) string { return `\__kern_check ` + bashQuote(code) },
	Holder: &Language{
		Name: "bash", Program: "bash",
		Script: &Script{Args: []string{"-c", `trap '' HUP INT QUIT TERM; read -ru3`}, Input: bashInput},
	},
}

// bashQuote returns a literal that is on one line, and has no byte that a locale or an option could alter.
func bashQuote(text string) string {
	var quoted strings.Builder
	quoted.WriteString("$'")
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || strings.IndexByte(`'\!`, c) >= 0 {
			fmt.Fprintf(&quoted, `\%03o`, c)
		} else {
			quoted.WriteByte(c)
		}
	}
	return quoted.String() + "'"
}

func bashCompletions(text string) (start int, cell string) {
	start = strings.LastIndexAny(text, " \t\n;&|<>(){`\"'=$") + 1
	before, kind := strings.TrimRight(text[:start], " \t"), "file"
	switch {
	case strings.HasSuffix(text[:start], "$") || strings.HasSuffix(text[:start], "${"):
		kind = "variable"
	case (before == "" || strings.ContainsAny(before[len(before)-1:], "\n;&|({`")) && !strings.Contains(text[start:], "/"):
		kind = "command"
	}
	return start, `\__kern_complete ` + kind + " " + bashQuote(text[start:])
}
