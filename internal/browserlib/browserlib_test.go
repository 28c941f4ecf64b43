package browserlib

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"testing"
)

func TestLibrariesAreThoseThatTheScriptMade(t *testing.T) {
	sums := ""
	for _, name := range []string{KaTeX, KaTeXStyle, Plotly, Vega} {
		sums += fmt.Sprintf("%x  %s.gz\n", sha256.Sum256(Gzipped(name)), name)
		if len(Text(name)) <= len(Gzipped(name)) {
			t.Errorf("%s does not unpack", name)
		}
	}
	if recorded, err := os.ReadFile("lib/SHA256SUMS"); err != nil || string(recorded) != sums {
		t.Errorf("run scripts/browser_libraries.py: the sums are\n%s%v", sums, err)
	}
}

// A report has these between tags, as they are.
func TestInlinedFilesCannotEndTheirElement(t *testing.T) {
	for _, name := range []string{KaTeX, KaTeXStyle, Frame, TeX} {
		text := bytes.ToLower(Text(name))
		for _, banned := range []string{"</script", "</style", "<!--", "url(fonts/", "\r"} {
			if len(text) == 0 || bytes.Contains(text, []byte(banned)) {
				t.Errorf("%s is empty, or has %q", name, banned)
			}
		}
	}
}
