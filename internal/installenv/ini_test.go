package installenv

import (
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestKeysAreReadHoweverTheFileIsLaidOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.MapOf(rapid.StringMatching(`[a-z][a-z-]{0,9}`), rapid.StringMatching(`[a-z:/=@]{1,9}( [a-z:/=@]{1,9})?`)).Draw(t, "keys")
		indent := rapid.SampledFrom([]string{"", "  ", "\t"}).Draw(t, "indent")
		end := rapid.SampledFrom([]string{"\n", "\r\n", "\n\n# note\n"}).Draw(t, "end")
		sign := rapid.SampledFrom([]string{"=", " = ", ": "}).Draw(t, "sign")
		text := "[list]" + end + "format = json" + end + "[global]" + end
		for key, value := range want {
			text += indent + key + sign + strings.ReplaceAll(value, " ", end+indent+"  ") + end
		}
		if got := parseINI(text, "global"); !maps.Equal(got, want) {
			t.Fatalf("%q gave %q", text, got)
		}
	})
}

func FuzzINI(f *testing.F) {
	f.Add("[global]\nindex-url = a\n  b\n[install]\n;c\nd: e")
	f.Fuzz(func(t *testing.T, text string) {
		for key, value := range parseINI(text, "", "global") {
			if key == "" || strings.Contains(key+value, "\n") {
				t.Fatalf("%q gave %q = %q", text, key, value)
			}
		}
	})
}
