// Package architecture_test keeps the imports pointing the way that docs/architecture.md says.
package architecture_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
)

const module = "github.com/kern-kernel/kern-kernel/"

func TestImportsPointDownTheTable(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "architecture.md"))
	if err != nil {
		t.Fatal(err)
	}
	row := map[string]int{}
	for i, cell := range regexp.MustCompile("(?m)^\\| (`[^|]+) \\|").FindAllStringSubmatch(string(page), -1) {
		for name := range strings.SplitSeq(strings.ReplaceAll(cell[1], "`", ""), ", ") {
			row[name] = i
		}
	}
	// These stand apart: they import no other package of the table.
	apart := map[string]bool{"kernelproto": true, "kernelspec": true, "internal/shimlink": true, "shim": true, "warmbox": true}
	forbidden := map[string]string{"cellrunner": "kernelproto"}

	list := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
	list.Dir = testenv.Root()
	output, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	found := 0
	for line := range strings.Lines(strings.ReplaceAll(string(output), module, "")) {
		names := strings.Fields(line)
		from, listed := row[names[0]]
		if !listed {
			continue
		}
		found++
		for _, name := range names[1:] {
			if to, ok := row[name]; ok && (to <= from || apart[names[0]] || forbidden[names[0]] == name) {
				t.Errorf("%s imports %s", names[0], name)
			}
		}
	}
	if found == 0 || found != len(row) {
		t.Errorf("the page lists %d packages, and %d of them exist", len(row), found)
	}
}
