package architecture_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
)

// inspectSource calls visit for each node of each Go file in the module. path is relative to its root.
func inspectSource(t *testing.T, visit func(path string, line int, node ast.Node)) {
	t.Helper()
	files, fileSet := 0, token.NewFileSet()
	err := fs.WalkDir(os.DirFS(testenv.Root()), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case entry.IsDir() || !strings.HasSuffix(path, ".go"):
			return nil
		}
		file, err := parser.ParseFile(fileSet, filepath.Join(testenv.Root(), path), nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		files++
		for node := range ast.Preorder(file) {
			visit(path, fileSet.Position(node.Pos()).Line, node)
		}
		return nil
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d files: %v", files, err)
	}
}

// countMatches returns how many nodes of a Go statement match.
func countMatches(t *testing.T, statement string, matches func(ast.Node) bool) (count int) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func _() { "+statement+" }", parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		if matches(node) {
			count++
		}
	}
	return count
}
