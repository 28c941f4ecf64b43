package cellrequest

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

func TestRequests(t *testing.T) {
	for line, want := range map[string]cellrunner.Cell{
		`{"code": ""}`: {},
		"\uFEFF" + `{"code": "1", "timeout_s": 1.5, "ephemeral": true, "language": "bash"}` + "\r\n": {
			Code: "1", Timeout: 1500 * time.Millisecond, Ephemeral: true, Language: cellrunner.Bash,
		},
		`{"code": "1", "timeout_s": null, "ephemeral": null, "rollback": null}`: {Code: "1"},
		`{"code": "1", "timeout_s": 0}`:                                         {Code: "1"},
		`{"code": "1", "timeout_s": 1e-12}`:                                     {Code: "1", Timeout: time.Nanosecond},
		`{"checkpoint": "a"}`:                                                   {Code: "%kern checkpoint a"},
		`{"rollback": "a"}`:                                                     {Code: "%kern rollback a"},
	} {
		if got, err := Parse([]byte(line)); err != nil || !reflect.DeepEqual(got.Cell(), want) {
			t.Errorf("%s: got %+v, %v", line, got.Cell(), err)
		}
	}
}

func TestBadRequestsNameTheCause(t *testing.T) {
	for line, want := range map[string]string{
		`{"code": `:                         "not valid JSON",
		`[1]`:                               "not a JSON object",
		`null`:                              "not a JSON object",
		"{\"code\": \"\xff\"}":              "UTF-8",
		`{}`:                                `no "code"`,
		`{"code": 5}`:                       `"code" is 5; it must be a string`,
		`{"code": "", "language": 5}`:       `it must be "python", "node" or "bash"`,
		`{"code": "", "timeout": 5}`:        `unknown field "timeout"`,
		`{"code": "", "timeout_s": "5"}`:    "a number of seconds",
		`{"code": "", "timeout_s": -1}`:     "above zero",
		`{"code": "", "rollback": "a"}`:     "more than one",
		`{"checkpoint": "a\nprint('two')"}`: "no spaces",
	} {
		if _, err := Parse([]byte(line)); !errors.Is(err, cellrunner.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestTheIDComesBackExactlyEvenWithAnError(t *testing.T) {
	got, err := Parse([]byte(`{"id": 12345678901234567890.10, "code": 1}`))
	if err == nil || string(got.ID) != "12345678901234567890.10" {
		t.Fatalf("got %s, %v", got.ID, err)
	}
}

func TestAnyCodeArrivesUnchanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		code := rapid.String().Draw(t, "code")
		line, _ := json.Marshal(map[string]string{"code": code})
		if got, err := Parse(line); err != nil || got.Cell().Code != code {
			t.Fatalf("got %q, %v", got.Cell().Code, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"id": [1], "code": "1", "timeout_s": 1e300}`))
	f.Add([]byte(`{"argv": ["a"], "env": {"A": "b"}, "timeout_s": 1e300}`))
	f.Add([]byte(`{"port": 80}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		if c, err := ParseCommand(line); err == nil && (c.Timeout < 0 || (c.Command == "") == (c.Argv == nil)) {
			t.Fatalf("got %+v", c)
		}
		if port, err := ParsePort(line); err == nil && (port < 1 || port > 65535) {
			t.Fatalf("got port %d", port)
		}
		got, err := Parse(line)
		if err != nil && !errors.Is(err, cellrunner.ErrInvalid) || got.Cell().Timeout < 0 || got.ID != nil && !json.Valid(got.ID) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}
