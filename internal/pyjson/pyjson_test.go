package pyjson

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestKeepsWhatGoLibrariesAlter(t *testing.T) {
	const text = `[NaN,-Infinity,123456789012345678901234567890,1.0,1e-07,-0,"\ud83d","\udc80x","😀"]`
	value, err := Parse(text)
	if got := string(Compact(nil, value)); err != nil || got != text {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"{\n \"é\": 1,\n}": "line 2, column 8: JSON allows no comma before '}'",
		`{"a": 1 "b": 2}`:  `column 9: expected ',' or '}', found '"'`,
		`{'a': 1}`:         "a name in double quotes",
		`["C:\Users\me"]`:  `write a backslash as \\`,
		strings.Repeat("[", 400) + strings.Repeat("0,", 1000): "over 16 times as long",
		`[01]`:                          "expected ',' or ']'",
		`{} {}`:                         "expected the end of the file",
		"[\"a\nb\"]":                    "a closing",
		strings.Repeat("[", 10_000_000): "nested more than 500 deep",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", text, err, want)
		}
	}
}

func TestEveryPrefixIsCutOff(t *testing.T) {
	const text = `{"a": [true, false, null, -1.5e+3, "\u00e9\n"], "b": {}}`
	for n := range len(text) {
		if _, err := Parse(text[:n]); err == nil || !strings.Contains(err.Error(), "cut off") {
			t.Errorf("%s: got %v", text[:n], err)
		}
	}
}

func values(depth int) *rapid.Generator[any] {
	choices := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.String().AsAny(),
		rapid.Map(rapid.StringMatching(`-?[1-9][0-9]{0,30}(\.[0-9]{1,5})?(e-?[0-9])?`), func(s string) any { return Number(s) }),
	}
	if depth > 0 {
		choices = append(choices,
			rapid.Map(rapid.SliceOfN(values(depth-1), 0, 4), func(list []any) any { return append([]any{}, list...) }),
			rapid.MapOfN(rapid.String(), values(depth-1), 0, 4).AsAny())
	}
	return rapid.OneOf(choices...)
}

func TestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := values(3).Draw(t, "value")
		text := Indent(nil, want)
		if got, err := Parse(string(text)); err != nil || !json.Valid(text) || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s came back as %v, %v", text, got, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add(`{"a": [1.5e3, null, "\ud83d\ude00\ud800\n"], "b": NaN}`)
	f.Fuzz(func(t *testing.T, text string) {
		value, err := Parse(text)
		if _, lenientErr := ParseSettings(text); err == nil && lenientErr != nil {
			t.Fatalf("refused as settings: %v", lenientErr)
		}
		if err != nil {
			if json.Valid([]byte(text)) && !strings.Contains(err.Error(), "limit") {
				t.Fatalf("refused valid JSON: %v", err)
			}
			return
		}
		if again, err := Parse(string(Indent(nil, value))); err != nil || utf8.ValidString(text) && !reflect.DeepEqual(again, value) {
			t.Fatalf("%v came back as %v, %v", value, again, err)
		}
	})
}

func TestValuesAreCountedOutsideStringsAndUpToTheLimit(t *testing.T) {
	full := `["\",[{", [ ], {"a": 0}` + strings.Repeat(",0", MaxValues-5)
	if hasTooManyValues(full+"]") || !hasTooManyValues(full+",0]") {
		t.Error("the count is off at the limit")
	}
}
