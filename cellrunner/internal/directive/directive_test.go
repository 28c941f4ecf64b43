package directive

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kern-kernel/kern-kernel/internal/grant"
)

func TestDirectivesAsPeopleTypeThem(t *testing.T) {
	for _, line := range []string{
		"%%kern ephemeral timeout=90s", "%%kern  timeout=1m30s\tephemeral \r", "\n  %%kern --ephemeral --timeout 90",
		"\uFEFF%%kern ephemeral, timeout = 90s  # why", "%%kern ephemeral timeout=90s // why",
	} {
		got, err := Parse(line + "\ncode")
		want := Cell{Code: strings.Repeat("\n", 1+strings.Count(line, "\n")) + "code", HasCode: true, Ephemeral: true, Timeout: 90 * time.Second}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", line, got, err)
		}
	}
}

func TestTextThatIsNoDirectiveIsLeftAlone(t *testing.T) {
	for _, code := range []string{
		"%kernel", "x = 5 %kern", "print('%kern status')", "'''\n%kern restart\n'''", "if x:\n    %kern restart",
		"%%writefile notes\n%kern restart\n", "x = 1\n%%kern ephemeral\ny = 2",
	} {
		if got, err := Parse(code); err != nil || !reflect.DeepEqual(got, Cell{Code: code, HasCode: true}) {
			t.Errorf("%q: got %+v, %v", code, got, err)
		}
	}
}

func TestCodeKeepsItsTextAndLineNumbersBetweenDirectives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfN(rapid.StringMatching(`[a-zé0-9_.-]{1,9}`), 0, 3)
		lines := func(names []string) (text string, want []Line) {
			for _, name := range names {
				text, want = text+"%kern checkpoint "+name+"\n", append(want, Line{Verb: Checkpoint, Name: name})
			}
			return text, want
		}
		head, before := lines(names.Draw(t, "before"))
		tail, after := lines(names.Draw(t, "after"))
		body := "x" + rapid.String().Draw(t, "body") + "\nx\n"
		got, err := Parse(head + body + tail)
		want := Cell{Code: strings.Repeat("\n", len(before)) + body, HasCode: true, Before: before, After: after}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestGrantsAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		"project  # the data is there": "project", "read=../data": "read=../data", "read ../my  data\r": "read=../my  data",
		`read "/a #1"  // why`: "read=/a #1", "read /a#1": "read=/a#1", `write '/it'\''s'`: "write=/it's", "read /it's": "read=/it's",
		`connect '*.example.org'`: "connect=*.example.org", `"read=/a b"`: "read=/a b",
	} {
		if got, err := Parse("%kern allow " + typed); err != nil || got.Before[0].Grant.String() != want {
			t.Errorf("%q: got %+v, %v", typed, got, err)
		}
	}
	for typed, want := range map[string]string{"": "%kern allow read", `read "/a`: "quote", "reed /a": "one of", `read "/a" "/b"`: "one value"} {
		if _, err := Parse("%kern allow " + typed); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", typed, err)
		}
	}
}

func TestTheLineThatAHintGivesAsksForItsGrant(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want, err := grant.New(grant.Read, "/"+rapid.StringMatching(`[a-zé '"#/=\\$*]{1,12}`).Draw(t, "path"))
		if got, parseErr := Parse(want.Directive()); err != nil || parseErr != nil || got.Before[0].Grant != want {
			t.Fatalf("%s gave %+v, %v, %v", want.Directive(), got, err, parseErr)
		}
	})
}

func FuzzDirectives(f *testing.F) {
	f.Add("%%kern ephemeral timeout=5\n%kern status\n1\n%kern rollback 'a' # b\n")
	f.Fuzz(func(t *testing.T, code string) {
		cell, err := Parse(code)
		if err == nil && (cell.Timeout < 0 || !strings.Contains(code, strings.TrimLeft(cell.Code, "\n"))) {
			t.Fatalf("%q became %+v", code, cell)
		}
	})
}
