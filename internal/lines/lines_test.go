package lines

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func TestLinesComeBackHoweverTheyEndAndArrive(t *testing.T) {
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(rapid.StringMatching(`[a-zé{" ]{0,20}`)).Draw(t, "lines")
		limit := rapid.IntRange(1, 30).Draw(t, "limit")
		var input strings.Builder
		for _, text := range want {
			input.WriteString(rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "mark") + text + rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "end"))
		}
		i := 0
		for line := range Read(ctx, iotest.OneByteReader(strings.NewReader(input.String())), limit) {
			if text := want[i]; string(line.Text) != text[:min(len(text), limit)] || line.TooLong != (len(text) > limit) {
				t.Fatalf("line %d is %q, too long: %v", i, line.Text, line.TooLong)
			}
			i++
		}
		if i != len(want) {
			t.Fatalf("got %d lines", i)
		}
	})
}

func TestAFailedReadIsNotTakenForALine(t *testing.T) {
	var got []Line
	for line := range Read(t.Context(), io.MultiReader(strings.NewReader("a\nhalf"), iotest.ErrReader(io.ErrClosedPipe)), 10) {
		got = append(got, line)
	}
	if len(got) != 2 || string(got[0].Text) != "a" || got[1].Text != nil || !errors.Is(got[1].Err, io.ErrClosedPipe) {
		t.Fatalf("got %+v", got)
	}
}

func TestOnlyRealUTF16IsDecoded(t *testing.T) {
	for input, want := range map[string]string{
		"\xff\xfea\x00\n\x00b\x00": "a|b|",
		"\xfe\xff\x00a\x00\n\x00b": "a|b|",
		"\xff\xfe\nb":              "\xff\xfe|b|",
		"\xff\xfe junk\nb":         "\xff\xfe junk|b|",
	} {
		got := ""
		for line := range Read(t.Context(), iotest.OneByteReader(strings.NewReader(input)), 10) {
			got += string(line.Text) + "|"
		}
		if got != want {
			t.Errorf("%q gave %q, want %q", input, got, want)
		}
	}
}

func TestID(t *testing.T) {
	for text, want := range map[string]string{
		`{"id": 1.50}`:                 `1.50`,
		`{"a": {"id": 1}, "id": "x"}`:  `"x"`,
		`{"id": [1], "code": "cut off`: `[1]`,
		`{"id": "x"`:                   `"x"`,
		`{"id": 12`:                    ``,
		`{"code": "\"id\": 1"}`:        ``,
		`["id", 1]`:                    ``,
		"{\"id\": \"\xff\"}":           ``,
	} {
		if got := ID([]byte(text)); string(got) != want {
			t.Errorf("ID(%q) = %q, want %q", text, got, want)
		}
	}
}

func FuzzLines(f *testing.F) {
	f.Add([]byte("\ufeff{\"id\": 1}\r\n\n{\"id\":"))
	f.Add([]byte("\xff\xfe{\x00\n\x00"))
	f.Fuzz(func(t *testing.T, input []byte) {
		for line := range Read(t.Context(), bytes.NewReader(input), 40) {
			if len(line.Text) > 40 || bytes.Contains(line.Text, []byte("\n")) {
				t.Fatalf("got the line %q", line.Text)
			}
			if id := ID(line.Text); id != nil && (!json.Valid(id) || !bytes.Contains(line.Text, id)) {
				t.Fatalf("got the id %q from %q", id, line.Text)
			}
		}
	})
}
