package language

import (
	"encoding/json"
	"testing"
)

func TestAScriptsLanguage(t *testing.T) {
	for _, c := range []struct {
		name, code string
		want       *Language
	}{
		{"a.PY", "#!/bin/sh", Python},
		{"a.mts", "", Node},
		{"a", "#!/usr/bin/env -S python3.12 -u\n", Python},
		{"a", "#!/opt/python/bin/node\n", Node},
		{"a", "#!/bin/sh\r\n", Bash},
		{"a", "# python\n#!/bin/sh", nil},
		{"a.rb", "#!/usr/bin/ruby", nil},
	} {
		if got := ForScript(c.name, c.code); got != c.want {
			t.Errorf("%s with %q: got %+v", c.name, c.code, got)
		}
	}
}

func TestEachRecordIsFoundByItsOwnNames(t *testing.T) {
	for _, l := range All() {
		if Named(l.Name) != l || ForAlias(l.Name) != l || ForAlias(l.Jupyter.Name) != l || ForProgram(l.Program) != l {
			t.Errorf("one of the names of %s leads elsewhere", l.Name)
		}
		if (l.Shim == nil) == (l.Script == nil) || !json.Valid([]byte(l.Jupyter.CodeMirror)) {
			t.Errorf("%s needs either a Shim or a Script, and JSON in CodeMirror", l.Name)
		}
	}
}
