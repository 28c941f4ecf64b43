package params

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/notebook"
)

func newSet(lang *language.Language) (*Set, *strings.Builder) {
	warnings := new(strings.Builder)
	return &Set{Language: lang, Warn: func(message string) { warnings.WriteString(message + "\n") }}, warnings
}

// assignments returns the injected code without its comment, on one line.
func assignments(s *Set) string {
	_, code, _ := strings.Cut(strings.TrimSpace(s.code()), "\n")
	return strings.ReplaceAll(code, "\n", "; ")
}

func TestCommandLineValues(t *testing.T) {
	for _, c := range []struct{ text, python, javascript string }{
		{"True", "True", "true"},
		{"None", "None", "null"},
		{"false", `"false"`, "false"},
		{" -1_000 ", "-1000", "-1000"},
		{"9007199254740993", "9007199254740993", "9007199254740993n"},
		{"1e3", "1000.0", "1000"},
		{".00001", "1e-05", "1e-05"},
		{"-inf", "float('-inf')", "-Infinity"},
		{"nan", "float('nan')", "NaN"},
		{"0x10", `"0x10"`, `"0x10"`},
		{"1_", `"1_"`, `"1_"`},
		{"12e34567", `"12e34567"`, `"12e34567"`},
		{"", `""`, `""`},
		{"a=b,[1]", `"a=b,[1]"`, `"a=b,[1]"`},
		{"\"'\\\n${x}é😀", `"\"'\\\n${x}\xe9\U0001f600"`, `"\"'\\\n${x}é😀"`},
		{"caf\xe9", `"caf\udce9"`, `"caf\ufffd"`},
	} {
		for lang, want := range map[*language.Language]string{language.Python: "x = " + c.python, language.Node: "var x = " + c.javascript + ";"} {
			s, _ := newSet(lang)
			if err := s.Add("x=" + c.text); err != nil || assignments(s) != want {
				t.Errorf("%q: got %s, %v; want %s", c.text, assignments(s), err, want)
			}
		}
	}
}

func TestNamesCannotCarryCode(t *testing.T) {
	for _, pair := range []string{"x", "=1", "a b=1", "a;b()=1", "a.b=1", "1a=1", "lambda=1", "a\nb=1", "my-name=1"} {
		if s, _ := newSet(language.Python); s.Add(pair) == nil {
			t.Errorf("%q was accepted", pair)
		}
	}
}

func TestFiles(t *testing.T) {
	for _, c := range []struct{ name, text, want, warning string }{
		{"p.json", "\ufeff{\r\n\t\"b\": 1e-3, \"a\": [null, {\"z\": \"\\ud83d\\ude00\\/\", \"y\": 10000000000000000000001}]}",
			`b = 0.001; a = [None, {"z": "\U0001f600/", "y": 10000000000000000000001}]`, ""},
		{"p.json", `{"a": 1, "a": 2}`, "a = 2", `"a" is given twice`},
		{"p.json", "// note\n{\"a\": [\"//\",], /* b */}", `a = ["//"]`, ""},
		{"p.json", "", "", "no parameters"},
		{"p.yaml", "# nothing\n---\n", "", "no parameters"},
		{"p.yaml", "a:\n  b:\u00a01", `a = "b:\xa01"`, "no-break space"},
		{"p.yaml", "a: yes\rb: 'yes'\rc: ~\rd: 2024-01-02\re: 12:30\rf: 1e-3\rg: 0x1F\rh: !!str 5\ri: 1.2.3\rj: 089",
			`a = True; b = "yes"; c = None; d = "2024-01-02"; e = "12:30"; f = 0.001; g = 31; h = "5"; i = "1.2.3"; j = "089"`, ""},
		{"p.yaml", "a: |\n  1\nb: {on: 1, 2: []}", `a = "1\n"; b = {"on": 1, "2": []}`, ""},
		{"p.yaml", "a: &x {p: 1, q: 2}\nb: {<<: *x, q: 3}", `a = {"p": 1, "q": 2}; b = {"p": 1, "q": 3}`, ""},
		{"p.yaml", "zip: 0123", "zip = 83", "line 1: YAML reads 0123 as 83"},
		{"p.yaml", "country: NO", "country = False", "YAML reads NO as False"},
	} {
		s, warnings := newSet(language.Python)
		err := s.AddFile(c.name, []byte(c.text))
		if err != nil || assignments(s) != c.want || !strings.Contains(warnings.String(), c.warning) || c.warning == "" && warnings.Len() > 0 {
			t.Errorf("%q:\n got %s, %v, warnings %q\nwant %s", c.text, assignments(s), err, warnings, c.want)
		}
	}
}

func TestFileRefusals(t *testing.T) {
	laughs := "a0: &a0 [x]\n"
	for i := range 30 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range []struct{ name, text, want string }{
		{"p.json", `{"a": 1 "b": 2}`, "not valid JSON: line 1, column 9"},
		{"p.json", `[1]`, "must map names to values"},
		{"p.yaml", "a=1\nb=2", "must map names to values"},
		{"p.yaml", "a:\u00a01\nb: 2", "line 1 has a no-break space"},
		{"p.yaml", "a:\n\tb: 1", "not tabs"},
		{"p.yaml", "a: 1\n---\na: 2", "second YAML document"},
		{"p.yaml", "a: 1\n<<<<<<< HEAD\nb: 1\n=======\nb: 2\n>>>>>>> x", "line 2 has a Git merge conflict"},
		{"p.yaml", "a: !!python/name:os.getcwd ''", "write a plain value"},
		{"p.yaml", "a: {{ template }}", "a key must be a name"},
		{"p.yaml", "a: &a [*a]", "nest more than 90 deep"},
		{"p.yaml", laughs, "expand to more than 16 MiB"},
	} {
		s, _ := newSet(language.Python)
		if err := s.AddFile(c.name, []byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestInjectReplacesAnEarlierRun(t *testing.T) {
	nb, _, err := notebook.Parse("a.py", []byte("# %%\nfirst\n# %% tags=[\"parameters\"]\nalpha = 1\n# %%\nlast"))
	if err != nil {
		t.Fatal(err)
	}
	for _, pair := range []string{"alpha=2", "alhpa=3"} {
		s, warnings := newSet(language.Python)
		if err := s.Add(pair); err != nil {
			t.Fatal(err)
		}
		s.Inject(nb)
		want := "# Parameters\n" + strings.Replace(pair, "=", " = ", 1) + "\n"
		if len(nb.Cells) != 4 || nb.Cells[2].Source != want || !nb.Cells[2].HasTag(injectedTag) {
			t.Errorf("%s: got\n%s", pair, nb.Marshal())
		}
		if warned := strings.Contains(warnings.String(), "does not mention"); warned != (pair == "alhpa=3") {
			t.Errorf("%s: warnings %q", pair, warnings)
		}
	}
}

func TestJavaScriptGetsAnyTextBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.String().Draw(t, "text")
		file, _ := json.Marshal(map[string]string{"x": want})
		s, _ := newSet(language.Node)
		if err := s.AddFile("p.json", file); err != nil {
			t.Fatal(err)
		}
		var got string
		if err := json.Unmarshal([]byte(s.literal(s.values.members[0].Value)), &got); err != nil || got != want {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func FuzzFile(f *testing.F) {
	f.Add("a: &x {p: [1, 0x2, .inf], q: !!float 2}\nb: {<<: *x}\nc: |\n  text")
	f.Add(`{"a": [1e3, "\n"]}`)
	f.Fuzz(func(t *testing.T, text string) {
		s, _ := newSet(language.Python)
		if s.AddFile("p.yaml", []byte(text)) == nil && strings.Count(s.code(), "\n") != 1+len(s.values.members) {
			t.Fatalf("a value left its line:\n%s", s.code())
		}
	})
}
