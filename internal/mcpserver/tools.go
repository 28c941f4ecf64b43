package mcpserver

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/notebook"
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
	tools := slices.Concat(s.codeTools(), s.fileTools(), s.notebookTools(), s.stateTools())
	for i, t := range tools {
		tools[i] = inFork(t)
	}
	return append(tools, forkTools()...)
}

var pathParameter = parameter{name: "path", kind: "string", required: true, description: "Relative to the workspace."}

func (s *server) timeoutParameter(what string) parameter {
	return parameter{
		name: "timeout_s", kind: "number",
		description: fmt.Sprintf("Seconds that %s may run. Default: %g. Most: %g.", what, s.config.Timeout.Seconds(), s.config.MaxTimeout.Seconds()),
	}
}

func (s *server) online() bool { return s.config.DescribeNetwork() != "off" }

// resultSchema describes the structured content of the tools that run code.
var resultSchema = sync.OnceValue(func() any {
	schema, err := jsonschema.For[cellrunner.Result](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[cellrunner.Bundle](): {Type: "object", AdditionalProperties: &jsonschema.Schema{Type: "string"}},
	}})
	if err != nil {
		panic(err) // it depends only on the type
	}
	return schema
})

func (s *server) codeTools() []tool {
	output := resultSchema()
	return []tool{
		{
			name: "run_code", title: "Run code", description: s.describeRunCode(), run: (*server).runCode, online: s.online(), output: output,
			parameters: []parameter{
				{name: "code", kind: "string", required: true, description: "The source to run."},
				{
					name: "language", kind: "string", description: fmt.Sprintf("Default: %s.", s.config.Language),
					choices: languageChoices(),
				},
				s.timeoutParameter("the code"),
				{name: "ephemeral", kind: "boolean", description: "Run in a fresh box that shares the files but no variables."},
			},
		},
		{
			name: "shell", title: "Run a shell command", run: (*server).shell, online: s.online(), output: output,
			description: s.describeShell(),
			parameters: []parameter{
				{name: "command", kind: "string", required: true, description: "One or more lines of bash."},
				s.timeoutParameter("the command"),
			},
		},
	}
}

func (s *server) fileTools() []tool {
	encoding := parameter{
		name: "encoding", kind: "string", choices: []string{encodingText, encodingBase64},
		description: "Use base64 for a binary file. Default: text.",
	}
	return []tool{
		{
			name: "write_file", title: "Write a file", run: (*server).writeFile, effect: replaces,
			description: "Create or replace a file in the workspace, with any folders above it.",
			parameters:  []parameter{pathParameter, {name: "content", kind: "string", required: true, description: "The whole of the file."}, encoding},
		},
		{
			name: "read_file", title: "Read a file", run: (*server).readFile, effect: reads,
			description: "Read a file or look at an image in the workspace. A long file comes a page at a time.",
			parameters:  []parameter{pathParameter, {name: "offset", kind: "number", description: "The byte to start from. Default: 0."}, encoding},
		},
		{
			name: "list_files", title: "List files", run: (*server).listFiles, effect: reads,
			description: "List the files in the workspace, at any depth, with their sizes.",
		},
	}
}

func (s *server) notebookTools() []tool {
	cell := func(name, description string) parameter {
		return parameter{name: name, kind: "string", orNumber: true, description: "A cell's number, from 1, or its id. " + description}
	}
	first, last := cell("first", "Default: the first cell."), cell("last", "Default: the last cell.")
	return []tool{
		{
			name: "read_notebook", title: "Read a notebook", run: (*server).readNotebook, effect: reads, parameters: []parameter{pathParameter, first, last},
			description: "Read a Jupyter notebook's cells and outputs as short text, with no image data. Ask for one cell to get more of its output.",
		},
		{
			name: "edit_cell", title: "Edit a notebook's cell", run: (*server).editCell,
			description: "Replace, insert or delete one cell of a Jupyter notebook. Inserting into a missing .ipynb file creates it.",
			parameters: []parameter{
				pathParameter,
				cell("cell", "An inserted cell goes before it, or by default at the end."),
				{name: "source", kind: "string", description: "The cell's whole new text."},
				{name: "action", kind: "string", choices: []string{actionReplace, actionInsert, actionDelete}, description: "Default: replace."},
				{
					name: "cell_type", kind: "string", choices: []string{notebook.Code, notebook.Markdown, notebook.Raw},
					description: "Default: the cell's own, or code for a new one.",
				},
			},
		},
		{
			name: "run_cells", title: "Run a notebook's cells", run: (*server).runCells, online: s.online(),
			description: "Run a Jupyter notebook's code cells from first to last, with the variables of run_code, and save their outputs " +
				"in the notebook. It stops at the first cell that fails.",
			parameters: []parameter{pathParameter, first, last, s.timeoutParameter("each cell")},
		},
	}
}

func (s *server) stateTools() []tool {
	name := []parameter{{name: "name", kind: "string", orNumber: true, required: true, description: "The checkpoint's name: one word."}}
	return []tool{
		{
			name: "restart", title: "Restart", run: (*server).restart, effect: replaces,
			description: "Start new interpreters and a new shell. All variables, imports and checkpoints are dropped; files are kept.",
		},
		{
			name: "checkpoint", title: "Save a checkpoint", run: (*server).checkpoint, effect: adds, parameters: name,
			description: "Save the Python interpreter's memory under a name, in milliseconds. Use it before code that may spoil your variables.",
		},
		{
			name: "rollback", title: "Roll back to a checkpoint", run: (*server).rollback, effect: replaces, parameters: name,
			description: "Put the Python interpreter's variables back as they were at a checkpoint, which stays usable. " +
				"Files are not put back, and threads and child processes end.",
		},
	}
}

func (s *server) describeShell() string {
	if s.config.Ephemeral {
		return "Run a command in bash, in the sandbox. Each call starts afresh, and only files carry over."
	}
	return "Run a command in the sandbox's lasting bash. The current folder, variables and functions carry over from call to call, " +
		"and a timeout ends only the command. Start a server with & to leave it running; run_code can reach it on localhost."
}

// describeRunCode tells the model what is true of this server, not of every server.
func (s *server) describeRunCode() string {
	config := s.config
	var warm []string
	for _, lang := range language.AllWarm() {
		if s.target.KeepsVariables(lang) {
			warm = append(warm, lang.ShortTitle)
		}
	}
	state := "Variables and imports carry over from call to call in " + strings.Join(warm, " and ") + ", as in a notebook; other languages start afresh each time."
	if config.Ephemeral || warm == nil {
		state = "Each call starts afresh: no variable or import carries over."
	} else if config.Rollback {
		state += " A call that times out or crashes is undone."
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
