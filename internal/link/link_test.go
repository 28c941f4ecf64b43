package link

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

// Options are either taken, or refused by a name.
func checkOptions(t interface{ Fatalf(string, ...any) }, data []byte) {
	options, err := ParseOptions(data)
	if refusal, ok := errors.AsType[*OptionError](err); err != nil && (!ok || refusal.Message == "") {
		t.Fatalf("%s: %v", data, err)
	} else if err == nil && (options.policy.Timeout <= 0 || options.policy.MaxOutput <= 0 || options.policy.Memory < 0) {
		t.Fatalf("%s gave %+v", data, options.policy)
	}
}

func TestAnyValueOfAnOptionIsTakenOrRefused(t *testing.T) {
	var names []string
	for name := range new(Options).readers() {
		names = append(names, name)
	}
	slices.Sort(names)
	values := []string{`null`, `true`, `0`, `-1`, `0.5`, `1e300`, `"x"`, `[]`, `[null]`, `{}`, `{"a":null}`, `{"/a":["/b"]}`, `{"/a":"/b:ro"}`}
	rapid.Check(t, func(t *rapid.T) {
		checkOptions(t, []byte(`{"`+rapid.SampledFrom(names).Draw(t, "name")+`":`+rapid.SampledFrom(values).Draw(t, "value")+`}`))
	})
}

func FuzzParseOptions(f *testing.F) {
	f.Add([]byte(`{"memory_mb":null,"timeout_s":1.5,"env":{"A":"b"},"mounts":{"/a":["/b","ro"]},"cap_drop":["ALL"]}`))
	f.Fuzz(func(t *testing.T, data []byte) { checkOptions(t, data) })
}

func FuzzParseRequest(f *testing.F) {
	f.Add([]byte(`{"op":"run","code":"1","timeout_s":2}`))
	f.Add([]byte(`{"op":"tool_result","call":1,"value":"\ud800"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := parseRequest(data).malformed; err != nil && (!errors.Is(err, cellrunner.ErrInvalid) || len(err.Error()) > 1000) {
			t.Fatalf("%q: %v", data, err)
		}
	})
}

func TestNoRefusalQuotesAVariable(t *testing.T) {
	for _, env := range []string{`["A=hunter2"]`, `{"A=hunter2":""}`, `{"A":["hunter2"]}`} {
		if _, err := ParseOptions([]byte(`{"env":` + env + `}`)); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", env, err)
		}
	}
}

func TestRewordChangesOnlyOurOwnFlags(t *testing.T) {
	for message, want := range map[string]string{
		"Raise it with --timeout, or for one cell with a first line such as `%%kern timeout=1h`.": "Raise it with timeout_s.",
		"/a/--python does not exist; correct --python":                                            "/a/--python does not exist; correct the python option",
		"use --engine builtin, or `doctor --engine builtin`":                                      "use the engine \"builtin\", or `doctor --engine builtin`",
		`--shell is "--disk"; see --memory-swap`:                                                  `the shell option is "--disk"; see --memory-swap`,
		"No. To allow it, add `--allow 'read=/it'\\''s --disk'`.":                                 `No. To allow it, add "read=/it's --disk" to the allow option.`,
		"--setup failed. Its last output:\nuse\n--timeout":                                        "setup failed. Its last output:\nuse\n--timeout",
	} {
		if got := Reword(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAFaultBetweenCellsIsToldInALibrarysWords(t *testing.T) {
	r := newResult(&cellrunner.Result{StateLost: true, EarlierFault: &cellrunner.Fault{Type: cellrunner.FaultDisk, Message: "raise --disk"}})
	if r.Ended || r.Fault != nil || *r.EarlierFault != (cellrunner.Fault{Type: "workspace_full", Message: "raise workspace_max_bytes"}) {
		t.Errorf("%+v", r)
	}
}
