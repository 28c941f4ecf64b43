// Package language holds one record for each language that cells can be written in. Other packages
// read a record's fields, and do not test which language they have.
package language

import "slices"

// Language is all that differs from one language to the next.
type Language struct {
	// Name is the value of --language, and of "language" in requests and results.
	Name string
	// Title is the name in prose, and Manual the address of the language's reference.
	Title, Manual string
	// ShortTitle is the name in help texts and notes.
	ShortTitle string
	// Aliases are patterns, for path.Match, of what notebooks call the language or its kernels.
	Aliases []string
	// Jupyter describes the language to front ends and in notebooks.
	Jupyter Jupyter
	// StockKernels are the names of other programs' kernelspecs that notebooks in this language ask for.
	StockKernels []string

	// Extensions are those of script files, in lower case. Shebangs are the programs on a #! line.
	Extensions, Shebangs []string
	// Probe is a cell that prints 42.
	Probe string
	// Syntax is nil for a language that has neither percent-format scripts nor parameters.
	Syntax *Syntax

	// Program is the interpreter's usual command.
	Program string
	// CarriesKern says that kern's package installs it beside this language's interpreter.
	CarriesKern bool
	// Environments are the usual names of a project's own virtual environment.
	Environments []string
	// Installers are the commands that install its packages. A script in shim/commands stands in for
	// each. The first is always offered, and the others where the user has them.
	Installers []string
	// Shim says how a box keeps the interpreter warm. If it is nil, Script is set instead, and each
	// cell runs in a fresh box.
	Shim   *Shim
	Script *Script
	// Shell is nil unless the language can also run in a lasting shell.
	Shell *Shell
}

// Jupyter is a kernel's language_info, less the version.
type Jupyter struct {
	Name, MIMEType, Extension, Pygments, Exporter string
	// CodeMirror is the editor's mode, as JSON.
	CodeMirror string
}

// Shim describes the program that runs cells inside a box. Its source is in shim/NAME.
type Shim struct {
	// Args returns the interpreter's arguments, given the shim's folder in the box and the box's memory in bytes.
	Args func(dir string, memory int64) []string
	// SizesHeap says that Args fixes the size of the heap by that memory.
	SizesHeap bool
	// CompileArgs, if set, returns the arguments that compile the shim's folder ahead of its use.
	CompileArgs func(dir string) []string
	// FindUncompiled, if set, is a cell that prints a folder whose packages lack bytecode, or nothing.
	// CompileAdvice is the format of the fix, given the interpreter and that folder.
	FindUncompiled, CompileAdvice string
	// NullStdin moves the control socket from descriptor 0 to 3.
	NullStdin bool
	// Shells says that --shell applies.
	Shells bool
	// Checkpoints says that the interpreter can fork a frozen copy of itself.
	Checkpoints bool
	// Forks says that the interpreter can send a copy of itself to another box.
	Forks bool
	// Debugger says that the shim speaks Jupyter's debug protocol, where debugpy is installed.
	Debugger bool
}

// Script describes an interpreter that reads one program from descriptor 3, and exits.
type Script struct {
	Args []string
	// Input returns what to send it. file may be empty.
	Input func(code, file string) []byte
}

// All lists the languages. The first is the default.
func All() []*Language { return []*Language{Python, Node, Bash} }

// AllWarm lists the languages that have a warm kernel.
func AllWarm() []*Language {
	return slices.DeleteFunc(All(), func(l *Language) bool { return !l.Warm() })
}

// Default is the language of a cell that names none.
func Default() *Language { return All()[0] }

// Named returns the language with that Name, or nil.
func Named[T ~string](name T) *Language {
	all := All()
	i := slices.IndexFunc(all, func(l *Language) bool { return l.Name == string(name) })
	if i < 0 {
		return nil
	}
	return all[i]
}

// Names lists each language's Name.
func Names() []string {
	var names []string
	for _, l := range All() {
		names = append(names, l.Name)
	}
	return names
}

// Warm reports whether variables last from cell to cell. Such a language's interpreter is chosen
// with the flag of its Name.
func (l *Language) Warm() bool { return l.Shim != nil }

// HasShells reports whether --shell applies.
func (l *Language) HasShells() bool { return l.Warm() && l.Shim.Shells }

// HasCheckpoints reports whether a kernel can be rolled back.
func (l *Language) HasCheckpoints() bool { return l.Warm() && l.Shim.Checkpoints }

// CanFork reports whether an interpreter can be a template, and a kernel be forked.
func (l *Language) CanFork() bool { return l.Warm() && l.Shim.Forks }

// HasDebugger reports whether a kernel can be debugged.
func (l *Language) HasDebugger() bool { return l.Warm() && l.Shim.Debugger }
