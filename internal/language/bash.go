package language

import "strings"

// Bash has no shim: a cell runs in a fresh box, or in the lasting shell.
var Bash = &Language{
	Name: "bash", Title: "Bash", Manual: "https://www.gnu.org/software/bash/manual/",
	ShortTitle: "bash", Aliases: []string{"bash"},
	Jupyter: Jupyter{
		Name: "bash", MIMEType: "text/x-sh", Extension: ".sh", Pygments: "bash", CodeMirror: `"shell"`,
	},
	Extensions: []string{".sh", ".bash"},
	Shebangs:   []string{"bash", "sh"},
	Probe:      "echo $((6 * 7))",
	Program:    "bash",
	Shell:      bashShell,
	Script: &Script{
		// With the code on a descriptor, the box can start before the code is known, and the code is
		// neither seen by ps nor bound by the limit on one argument.
		Args:  []string{"-c", `IFS= read -rd '' -u3 BASH_EXECUTION_STRING; exec 3<&-; eval "$BASH_EXECUTION_STRING"`},
		Input: bashInput,
	},
}

func bashInput(code, file string) []byte {
	if file != "" { // on the code's first line, so that the others keep their numbers
		code = "BASH_ARGV0='" + strings.ReplaceAll(file, "'", `'\''`) + "'; " + code
	}
	return []byte(code + "\x00")
}
