package jsonio

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
)

func TestEachFormHasItsReleasedBytes(t *testing.T) {
	value := map[string]any{"b": "<é\u2028>", "a": json.RawMessage(`[1, 2.0]`)}
	for want, options := range map[string][]Option{
		`{"a":[1,2.0],"b":"<é\u2028>"}`:                                    nil,
		`{"a":[1,2.0],"b":"\u003cé\u2028\u003e"}`:                          {EscapeHTML},
		"{\n  \"a\": [\n    1,\n    2.0\n  ],\n  \"b\": \"<é\\u2028>\"\n}": {Indent},
	} {
		if got, err := Marshal(value, options...); err != nil || string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
		var line strings.Builder
		if err := WriteLine(&line, value, options...); err != nil || line.String() != want+"\n" {
			t.Errorf("got the line %q, %v; want %s", line.String(), err, want)
		}
	}
}

func TestAValueThatIsNotJSONWritesNothing(t *testing.T) {
	var line strings.Builder
	if err := WriteLine(&line, []float64{1, math.NaN()}); err == nil || line.Len() > 0 {
		t.Errorf("got %q, %v", line.String(), err)
	}
}

func TestAppendStringReplacesInvalidUTF8(t *testing.T) {
	if got, want := string(AppendString([]byte("["), "<\"\n\xff")), "[\"<\\\"\\n\ufffd\""; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestControlsThatATerminalObeysAreEscaped(t *testing.T) {
	got, err := Marshal([]any{"\u0085a\u009b\u00a0£", json.RawMessage("\"\u009f\"")})
	if want := `["\u0085a\u009b` + "\u00a0£" + `","\u009f"]`; err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}
