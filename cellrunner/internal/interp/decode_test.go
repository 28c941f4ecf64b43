package interp

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
)

func TestABundleKeepsItsBytesAndLosesWhatClientsReject(t *testing.T) {
	got, err := decodeBundle([]byte(`{"text/plain": "\u00e9", "text/html": 5, "a/b+json": {"n": 12345678901234567890}}`))
	want := Bundle{"text/plain": []byte(`"\u00e9"`), "a/b+json": []byte(`{"n": 12345678901234567890}`)}
	if err != nil || !reflect.DeepEqual(got, want) || FormText(got["text/plain"]) != "é" || FormText(got["a/b+json"])[0] != '{' || FormText(nil) != "" {
		t.Errorf("got %s, %v", got, err)
	}
	for _, bad := range []string{``, `[]`, `{"a+json": NaN}`, `{"a": "b"`, "{\"a\": \"\xff\"}", `{"a+json":` + strings.Repeat("[", 20_000)} {
		if _, err := decodeBundle([]byte(bad)); err == nil {
			t.Errorf("%.40q passed", bad)
		}
	}
}

func TestALongFormArrivesAsItsText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plain := rapid.StringMatching(`[A-Za-z0-9+/é ]{0,40}`)
		text := plain.Draw(t, "head") + rapid.StringN(0, 2, -1).Draw(t, "middle") + plain.Draw(t, "tail")
		bundle := Bundle{}
		err := addLongForms(bundle, [][]byte{[]byte("text/html"), []byte(`"` + text + `"`)})
		var got string
		if err != nil || json.Unmarshal(bundle["text/html"], &got) != nil || got != text {
			t.Fatalf("got %s, %v", bundle["text/html"], err)
		}
	})
	for _, bad := range []string{``, `"`, `a"`, "\"\xff\"", `"` + strings.Repeat("\x00", 4<<20) + `"`} {
		if addLongForms(Bundle{}, [][]byte{[]byte("text/html"), []byte(bad)}) == nil {
			t.Errorf("%.20q passed", bad)
		}
	}
}

// Whatever a box sends, what the host passes on unparsed is JSON that any client can read.
func FuzzEvents(f *testing.F) {
	f.Add(uint8(1), []byte(`{"metadata": {"a": 1}, "display_id": "d"}`), []byte(`{"text/plain": "1"}`), []byte(nil))
	f.Add(uint8(1), []byte(`{}`), []byte(`{}`), []byte("\"a long\nform\""))
	f.Add(uint8(5), []byte(`{"kind": "open", "comm_id": "c"}`), []byte(`{"a": []}`), []byte(`{}`))
	f.Fuzz(func(t *testing.T, kind uint8, fields, second, third []byte) {
		frame := shimlink.Frame{Type: shimlink.Result + shimlink.Type(kind%6), Parts: [][]byte{fields, second}}
		if len(third) > 0 && third[0] == '"' {
			frame.Parts = append(frame.Parts, []byte("text/html"))
		}
		if len(third) > 0 {
			frame.Parts = append(frame.Parts, third)
		}
		event, err := decodeOutput(frame, minErrorText)
		if err != nil {
			return
		}
		var raw []json.RawMessage
		for _, value := range event.Data {
			raw = append(raw, value, event.Metadata)
		}
		if event.Comm != nil {
			raw = append(raw, event.Comm.Data, event.Comm.Metadata)
		}
		for _, value := range raw {
			if !json.Valid(value) || !utf8.Valid(value) {
				t.Fatalf("passed on %q", value)
			}
		}
	})
}

func TestATracebackKeepsItsEndsWithinTheLimit(t *testing.T) {
	const limit = 1000
	rapid.Check(t, func(t *rapid.T) {
		sent := rapid.SliceOfN(rapid.StringN(0, 50, 200), 1, 60).Draw(t, "lines")
		got, cut := boundedLines(marshal(sent), limit)
		if len(strings.Join(got, "")) > limit+50 || got[0] != sent[0] || got[len(got)-1] != sent[len(sent)-1] || cut == reflect.DeepEqual(got, sent) {
			t.Fatalf("got %q, cut %v", got, cut)
		}
	})
}
