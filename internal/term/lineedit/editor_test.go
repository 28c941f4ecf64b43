package lineedit

import (
	"bufio"
	"bytes"
	"strings"
	"testing"

	"github.com/rivo/uniseg"
	"pgregory.net/rapid"
)

type smallScreen struct{ bytes.Buffer }

func (*smallScreen) Size() (columns, rows int) { return 12, 5 }

// typeIn presses the keys in input, slowly, and checks after each that the drawing fits the screen.
func typeIn(t rapid.TB, input string) *Editor {
	e := New(&smallScreen{}, Options{
		Prompt: "> ", More: ". ", History: []string{"old one", "a\nb", "older"},
		Incomplete: func(text string) (bool, string) { return !strings.HasSuffix(text, "\n"), "    " },
		Complete: func(_ string, cursor int) ([]string, int, int) {
			return []string{"éé1\x1b[2J", "ééé"}, cursor - 1, cursor
		},
	})
	for in := bufio.NewReader(strings.NewReader(input)); ; {
		key, err := readKey(in)
		key.rushed = false
		if err != nil || e.Press(key) != Editing {
			return e
		}
		f := e.shown
		if len(f.rows) > 5 || f.row < 0 || f.row >= len(f.rows) {
			t.Fatalf("after %q the cursor is on row %d of %q", input, f.row, f.rows)
		}
		for _, row := range f.rows {
			if strings.ContainsAny(row, "\x1b\r\n") || uniseg.StringWidth(row) >= 12 && uniseg.GraphemeClusterCount(row) > 1 {
				t.Fatalf("after %q a row is %q", input, row)
			}
		}
	}
}

func TestKeys(t *testing.T) {
	for input, want := range map[string]string{
		"ac\x1b[Db":                    "abc",
		"bc\x01a\x05d":                 "abcd",
		"ae\u0301\x7f":                 "a",
		"one two\x17\x01\x19 ":         "two one ",
		"one two\x1bb\x0b":             "one ",
		"one two\x1b[H\x1bd\x1b[3~":    "two",
		"a\x1b[99;9Zb\x1bc":            "abc",
		"if a:\rb\relse:":              "if a:\n    b\nelse:",
		"if a:\r  b":                   "if a:\n  b",
		"a\r\x7fb\x1bOAc":              "ac\nb",
		"\x1b[200~a\r\n\tb\r\x1b[201~": "a\n\tb\n",
		"old\x1b[A\x1b[A":              "old one",
		"old\x1b[A\x1b[B":              "old",
		"\x12old\x12\x05!":             "old one!",
		"é\t":                          "éé",
	} {
		if got := typeIn(t, input).Text(); got != want {
			t.Errorf("%q gave %q, want %q", input, got, want)
		}
	}
}

func TestAPasteArrivesUnchanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[^\r\x1b]*`).Draw(t, "text")
		if got := typeIn(t, "\x1b[200~"+text+pasteEnd).Text(); got != text {
			t.Fatalf("got %q", got)
		}
	})
}

func TestAnyKeysKeepTheDrawingOnTheScreen(t *testing.T) {
	keys := strings.Split("a|世|e\u0301| |}|else:|\r|\t|\x7f|\x01|\x02|\x05|\x06|\x0b|\x0e|\x0f|\x10|\x12|\x15|\x17|\x19|\x1b|\x1bb|\x1b[3~", "|")
	rapid.Check(t, func(t *rapid.T) {
		typeIn(t, strings.Join(rapid.SliceOfN(rapid.SampledFrom(keys), 20, 100).Draw(t, "keys"), ""))
	})
}

func FuzzKeys(f *testing.F) {
	f.Add("if a:\rb\relse:\x1b[A\x12o\t\x1b[200~x\x1b[201~")
	f.Fuzz(func(t *testing.T, input string) { typeIn(t, input[:min(len(input), 200)]) })
}
