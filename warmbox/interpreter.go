package warmbox

import (
	"context"
	"slices"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/interpreter"
)

// Interpreter is a Python or Node of the host, with all that a box needs to run it.
type Interpreter struct {
	Path    string // as the box runs it
	Version string // such as "3.11.7"
	// Unvetted says that a cell may have made the environment, so it must not run in a set-up box.
	Unvetted bool

	found   interpreter.Interpreter
	warning string   // for the user, if its environment could not be activated
	unseen  []string // for Launcher.Unseen
}

// HasDebugpy reports whether debugpy was among the interpreter's packages when it was found.
func (i *Interpreter) HasDebugpy() bool { return i.found.Debugpy }

// FindPython finds Python at path, or on PATH if path is empty, with its environment, user site
// and editable installs. It never runs or imports what is in workspace, which may be empty.
// If a cell may have made or chosen the environment, its editable installs are left to Launcher.Unseen.
// A conda environment's activation scripts run in a box. Once a program has been probed,
// finding it again starts no process.
func FindPython(ctx context.Context, path, workspace string) (*Interpreter, error) {
	return Policy{Workspace: workspace}.FindPython(ctx, path)
}

// FindPython is the function of that name, with every folder that cells can write treated as the workspace is.
func (p Policy) FindPython(ctx context.Context, path string) (*Interpreter, error) {
	python, err := exported(interpreter.FindPython(ctx, path, p.folders()))
	if err == nil {
		python.activate(ctx)
		python.unseen = python.found.Unseen
	}
	return python, err
}

// FindSuggestedPython is FindPython for a path that a file suggests, and the user did not give. It
// cannot widen a box: what the environment's editable installs lead to is left out. It is returned, and is in Launcher.Unseen.
//
// unvetted, if set, is the folder that holds the environment, where a cell may have made it. Its base
// interpreter must then be the system's, a version manager's, or the one on PATH.
func (p Policy) FindSuggestedPython(ctx context.Context, path, unvetted string) (found *Interpreter, leftOut []string, err error) {
	found, err = exported(interpreter.SuggestedPython(ctx, interpreter.Suggestion{Path: path, Unvetted: unvetted}, p.folders()))
	if err != nil {
		return nil, nil, err
	}
	found.activate(ctx)
	found.Unvetted, found.unseen = unvetted != "", found.found.Unseen
	return found, found.found.Unseen, nil
}

// FindNode finds Node at path, or on PATH if path is empty, as FindPython does for Python.
func FindNode(ctx context.Context, path, workspace string) (*Interpreter, error) {
	return Policy{Workspace: workspace}.FindNode(ctx, path)
}

// FindNode is the function of that name, with every folder that cells can write treated as the workspace is.
func (p Policy) FindNode(ctx context.Context, path string) (*Interpreter, error) {
	return exported(interpreter.FindNode(ctx, path, p.folders()))
}

// Installation returns the interpreter without its environment, and with nothing that a cell can write.
// It returns nil if a cell may have written the interpreter itself.
func (i *Interpreter) Installation() *Interpreter {
	if i.found.Base == nil {
		return nil
	}
	return &Interpreter{Path: i.found.Base.Path, Version: i.Version, found: *i.found.Base}
}

// Unseen returns the editable installs of the launcher's interpreters that its boxes do not see. A cell
// may have named them, so only a grant shows them.
func (l *Launcher) Unseen() []string {
	return slices.DeleteFunc(slices.Clone(l.unseen), func(path string) bool { return l.Locate("/", path).Sight != Hidden })
}

func unseenOf(interpreters []*Interpreter) (paths []string) {
	for _, i := range interpreters {
		if i != nil {
			paths = append(paths, i.unseen...)
		}
	}
	return paths
}

func (p Policy) folders() interpreter.Folders {
	return interpreter.Folders{Workspace: p.Workspace, Writable: slices.Concat(p.writable(), p.WillWrite), Untrusted: p.Layer != nil}
}

func exported(found *interpreter.Interpreter, err error) (*Interpreter, error) {
	if err != nil {
		return nil, err
	}
	return &Interpreter{Path: found.Path, Version: found.Version, found: *found}, nil
}

// installations returns what was found of each interpreter that is not nil.
func installations(interpreters []*Interpreter) []*interpreter.Interpreter {
	var all []*interpreter.Interpreter
	for _, i := range interpreters {
		if i != nil {
			found := i.found
			found.Path = i.Path // the caller may have set it
			all = append(all, &found)
		}
	}
	return all
}

func warningsOf(interpreters []*Interpreter) (warnings []string) {
	for _, i := range interpreters {
		if i != nil {
			warnings = append(warnings, i.found.Warning, i.warning)
		}
	}
	return slices.DeleteFunc(warnings, func(warning string) bool { return warning == "" })
}
