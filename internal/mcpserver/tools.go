package mcpserver

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/language"
)

// posixShell is a language of run_code that is not one of cellrunner's.
const posixShell = "sh"

// languageChoices lists the default language, the shells, and then the other languages.
func languageChoices() []string {
	var shells, others []string
	for _, lang := range language.All()[1:] {
		if lang.Warm() {
			others = append(others, lang.Name)
		} else {
			shells = append(shells, lang.Name)
		}
	}
	return slices.Concat([]string{language.Default().Name}, shells, []string{posixShell}, others)
}

func (s *server) tools() []tool {
	path := parameter{name: "path", kind: "string", required: true, description: "Relative to the workspace."}
	name := parameter{name: "name", kind: "string", required: true, description: "The checkpoint's name: one word."}
	return []tool{
		{
			name: "run_code", description: describeRunCode(s.config), run: s.runCode,
			parameters: []parameter{
				{name: "code", kind: "string", required: true, description: "The source to run."},
				{
					name: "language", kind: "string", description: fmt.Sprintf("Default: %s.", s.config.Language),
					choices: languageChoices(),
				},
				{
					name: "timeout_s", kind: "number",
					description: fmt.Sprintf("Seconds that the code may run. Default: %g. Most: %g.", s.config.Timeout.Seconds(), s.config.MaxTimeout.Seconds()),
				},
				{name: "ephemeral", kind: "boolean", description: "Run in a fresh box that shares the files but no variables."},
			},
		},
		{
			name: "write_file", run: s.writeFile,
			description: "Create or replace a text file in the workspace, with any folders above it.",
			parameters:  []parameter{path, {name: "content", kind: "string", required: true, description: "The whole text of the file."}},
		},
		{
			name: "read_file", run: s.readFile, readOnly: true,
			description: "Read a text file or look at an image in the workspace. A long text comes a page at a time.",
			parameters:  []parameter{path, {name: "offset", kind: "number", description: "The byte to start from. Default: 0."}},
		},
		{
			name: "list_files", run: s.listFiles, readOnly: true,
			description: "List the files in the workspace, at any depth, with their sizes.",
		},
		{
			name: "restart", run: s.restart,
			description: "Start new interpreters. All variables, imports and checkpoints are dropped; files are kept.",
		},
		{
			name: "checkpoint", run: s.checkpoint, parameters: []parameter{name},
			description: "Save the Python interpreter's memory under a name, in milliseconds. Use it before code that may spoil your variables.",
		},
		{
			name: "rollback", run: s.rollback, parameters: []parameter{name},
			description: "Put the Python interpreter's variables back as they were at a checkpoint, which stays usable. " +
				"Files are not put back, and threads and child processes end.",
		},
	}
}

// describeRunCode tells the model what is true of this server, not of every server.
func describeRunCode(config cellrunner.Config) string {
	state := "Python and Node keep their variables and imports from call to call, as in a notebook; bash and sh start afresh each time."
	if config.Ephemeral {
		state = "Each call starts afresh: no variable or import carries over."
	} else if config.Rollback {
		state = "Python keeps its variables and imports from call to call, and a call that times out or crashes is undone. Other languages start afresh each time."
	}
	var network string
	switch reach := config.DescribeNetwork(); reach {
	case "off":
		network = "There is no network, so packages cannot be installed."
	case "on":
		network = "The network is on."
	default:
		network = "The network reaches " + reach + "."
	}
	sentences := []string{
		"Run code in a sandbox on the user's machine. It is the safe place for any code that you have not vetted.",
		state,
		"The reply has what was printed, the value of the last expression, and any matplotlib figure or displayed image.",
		"The working folder, /workspace, keeps its files between calls and is the one that the file tools use.",
		network,
	}
	if config.Image != "" {
		sentences = append(sentences, "The sandbox runs the image "+config.Image+".")
	}
	return strings.Join(sentences, " ")
}
