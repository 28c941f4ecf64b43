package architecture_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
)

// A link whose text is in backticks names a function or a type of the file that it leads to.
func TestTheArchitecturePageNamesRealFunctionsAndFiles(t *testing.T) {
	docs := filepath.Join(testenv.Root(), "docs")
	page, err := os.ReadFile(filepath.Join(docs, "architecture.md"))
	if err != nil {
		t.Fatal(err)
	}
	links := regexp.MustCompile(`\[([^]]+)]\(([^)#]+)`).FindAllStringSubmatch(string(page), -1)
	if len(links) == 0 {
		t.Fatal("the page has no links")
	}
	for _, link := range links {
		text, path := link[1], filepath.Join(docs, link[2])
		if _, err := os.Stat(path); err != nil {
			t.Error(err)
		} else if strings.HasPrefix(text, "`") && filepath.Ext(path) != ".md" {
			source, _ := os.ReadFile(path)
			if !regexp.MustCompile(`(?m)^\s*(func|def|type) (\([^)]*\) )?` + strings.Trim(text, "`") + `\b`).Match(source) {
				t.Errorf("%s does not define %s", link[2], text)
			}
		}
	}
}
