package architecture_test

import (
	"go/ast"
	"go/token"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/language"
)

// maxBranchingFiles is how many files outside internal/language a new language may have to change.
const maxBranchingFiles = 3

// isLanguageName reports whether expr is a string that names a language.
func isLanguageName(expr ast.Expr) bool {
	switch expr := ast.Unparen(expr).(type) {
	case *ast.BasicLit:
		text, _ := strconv.Unquote(expr.Value)
		return language.Find(func(l *language.Language) bool { return text == l.Name || text == l.Jupyter.Name }) != nil
	case *ast.CallExpr: // a conversion, or a look-up by name
		return len(expr.Args) == 1 && isLanguageName(expr.Args[0])
	}
	return false
}

// isLanguageConstant reports whether expr is a name such as cellrunner.Python or language.Node. Inside
// cellrunner it has no qualifier.
func isLanguageConstant(expr ast.Expr) bool {
	if selector, ok := expr.(*ast.SelectorExpr); ok {
		qualifier, ok := selector.X.(*ast.Ident)
		return ok && (qualifier.Name == "cellrunner" || qualifier.Name == "language") && isLanguageConstant(selector.Sel)
	}
	name, ok := expr.(*ast.Ident)
	return ok && ast.IsExported(name.Name) && language.Named(strings.ToLower(name.Name)) != nil
}

// branchesOnLanguage reports whether node uses a language's constant, declares one, or picks by a
// language's name: in a comparison, a case, a map or a look-up.
func branchesOnLanguage(node ast.Node) bool {
	either := func(expr ast.Expr) bool { return isLanguageConstant(expr) || isLanguageName(expr) }
	switch node := node.(type) {
	case *ast.SelectorExpr:
		return isLanguageConstant(node)
	case *ast.BinaryExpr:
		return (node.Op == token.EQL || node.Op == token.NEQ) && (either(node.X) || either(node.Y))
	case *ast.CaseClause:
		return slices.ContainsFunc(node.List, either)
	case *ast.IndexExpr:
		return either(node.Index)
	case *ast.ValueSpec:
		return slices.ContainsFunc(node.Values, either)
	case *ast.KeyValueExpr: // a bare key is a struct's field, such as Config.Python
		return isLanguageName(node.Key) || isLanguageConstant(node.Value)
	case *ast.CompositeLit:
		return slices.ContainsFunc(node.Elts, isLanguageConstant)
	case *ast.AssignStmt:
		return slices.ContainsFunc(node.Rhs, isLanguageConstant)
	case *ast.ReturnStmt:
		return slices.ContainsFunc(node.Results, isLanguageConstant)
	case *ast.CallExpr:
		callee, _ := node.Fun.(*ast.SelectorExpr)
		looksUp := callee != nil && (callee.Sel.Name == "Named" || callee.Sel.Name == "Language")
		return slices.ContainsFunc(node.Args, isLanguageConstant) || looksUp && isLanguageName(node)
	}
	return false
}

func TestBranchesOnTheLanguageAreRecognised(t *testing.T) {
	for statement, want := range map[string]bool{
		`f(cellrunner.Python)`:                    true,
		`x := language.Node.Title`:                true,
		`if l == Bash {}`:                         true,
		`f(Python)`:                               true,
		`if l.Name != "node" {}`:                  true,
		`switch name { case "a", "javascript": }`: true,
		`m := map[string]int{"python": 1}`:        true,
		`const own = "bash"`:                      true,
		`l := language.Named("python")`:           true,
		`c := Config{Python: cfg.Python}`:         false,
		`var n *html.Node`:                        false,
		`if language.Named(name).Warm() {}`:       false,
	} {
		if got := countMatches(t, statement, branchesOnLanguage) > 0; got != want {
			t.Errorf("%s: got %v, want %v", statement, got, want)
		}
	}
}

func TestFewFilesBranchOnTheLanguage(t *testing.T) {
	lines := map[string][]int{}
	inspectSource(t, func(path string, line int, node ast.Node) {
		// Tests and benchmarks choose the language that they try.
		exempt := strings.HasPrefix(path, "internal/language/") || strings.HasPrefix(path, "bench/") || strings.HasSuffix(path, "_test.go")
		if !exempt && branchesOnLanguage(node) {
			lines[path] = slices.Compact(append(lines[path], line))
		}
	})
	if len(lines) > maxBranchingFiles {
		t.Errorf("%d files branch on the language, and %d may; read a field of its record in internal/language instead", len(lines), maxBranchingFiles)
		for _, path := range slices.Sorted(maps.Keys(lines)) {
			t.Log(path, lines[path])
		}
	}
}
