package interpreter

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
)

// checkParsers gives one text to each parser of files that a cell can write.
func checkParsers(t interface{ Fatalf(string, ...any) }, text string) {
	_, libraries := parse.LoadedLibraries(text)
	for _, path := range slices.Concat(pthPaths("/site", text), quotedPaths(text), quotedPaths("MAPPING = "+text), libraries) {
		if !filepath.IsAbs(path) {
			t.Fatalf("%q gave the relative path %q", text, path)
		}
	}
	if parse.CompareVersions(text, text) != 0 || strings.Contains(parse.ValueOf(text, "home", "=")+defined(text, "X"), "\n") {
		t.Fatalf("%q was misread", text)
	}
}

func TestParsersHoldOnAnyText(t *testing.T) {
	pieces := rapid.SampledFrom([]string{":", "/", "..", "a", " ", "\n", "'", `"`, `\`, "home=", "#define X ", ".so", "import "})
	rapid.Check(t, func(t *rapid.T) { checkParsers(t, strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")) })
	rapid.Check(t, func(t *rapid.T) {
		path := "/" + rapid.StringMatching(`[ -~é]*`).Draw(t, "path")
		if got := quotedPaths("MAPPING = {'name': " + strconv.Quote(path) + "}"); !slices.Equal(got, []string{path}) {
			t.Fatalf("%q", got)
		}
	})
}

func FuzzParsers(f *testing.F) {
	for _, seed := range []string{"home = /usr\n", `MAPPING = {'a': "/b\"c"}`, "7f00 r-xp 0 /lib/ld-2.so\n", "#define X \"1\""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { checkParsers(t, text) })
}
