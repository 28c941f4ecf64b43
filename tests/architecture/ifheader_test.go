package architecture_test

import (
	"go/ast"
	"go/token"
	"testing"
)

// hidesAssignment reports whether node is an if statement whose header changes an existing variable.
func hidesAssignment(node ast.Node) bool {
	statement, ok := node.(*ast.IfStmt)
	if !ok {
		return false
	}
	switch header := statement.Init.(type) {
	case *ast.AssignStmt:
		return header.Tok != token.DEFINE
	case *ast.IncDecStmt:
		return true
	}
	return false
}

func TestNoIfHeaderHidesAnAssignment(t *testing.T) {
	for statement, want := range map[string]int{
		"if x = f(); x {}": 1, "if a {} else if x.n += 1; b {}": 1, "if n++; n > 1 {}": 1, "if err := f(); err != nil {}": 0,
	} {
		if got := countMatches(t, statement, hidesAssignment); got != want {
			t.Errorf("%s: found %d, want %d", statement, got, want)
		}
	}
	inspectSource(t, func(path string, line int, node ast.Node) {
		if hidesAssignment(node) {
			t.Errorf("%s:%d: put the assignment on a line of its own", path, line)
		}
	})
}
