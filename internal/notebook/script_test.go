package notebook

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// outline gives each cell as "type tags: source", with " | " between cells.
func outline(nb *Notebook) string {
	var cells []string
	for _, cell := range nb.Cells {
		tags := ""
		if cell.Metadata["tags"] != nil {
			tags = fmt.Sprint(cell.Metadata["tags"])
		}
		cells = append(cells, cell.Type+tags+": "+cell.Source)
	}
	return strings.Join(cells, " | ")
}

const jupytextHeader = "#!/usr/bin/env python\n# ---\n# jupyter:\n#   jupytext:\n#     formats: py:percent\n# ---\n\n"

func TestScripts(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"a.py", "a\n\nb\n", "code: a\n\nb"},
		{"a.py", "a\n# %%\nb\n\n#%%\nc\n# %% Title\nd\n#%%Title\ne\n# %%\n", "code: a | code: b | code: c | code: d | code: e"},
		{"a.py", "\ufeff# %%\r\na\r\n#\u00a0%% \t\rb\r\r\nc", "code: a | code: b\nc"},
		{"a.py", "# In[1]:\na\n# In[ ]:\nb\n# COMMAND ----------\nc", "code: a | code: b | code: c"},
		{"a.py", "# %% [markdown]\n# # Title\n#\n# text\n\n# %% [raw]\n# r", "markdown: # Title\n\ntext | raw: r"},
		{"a.py", "# %% Intro [md]\n\"\"\"\n# Title\n\"\"\"\na", "markdown: # Title | code: a"},
		{"a.py", "# %% [markdown]\n# text\na\n# b", "markdown: text | code: a\n# b"},
		{"a.py", "# %% Set up tags=[\"a\", \"b\"] x=1\na", "code[a b]: a"},
		{"a.py", "# %% tags = ['a']\na\n# %% {\"tags\": [\"b\"]}\nb\n# %% tags=[“c”]", "code[a]: a | code[b]: b | code[c]: "},
		{"a.py", "# %% It's x=y\na", "code: a"},
		{"a.py", "s = '''\n# %%\n<<<<<<< x\n'''\n# %%\nb", "code: s = '''\n# %%\n<<<<<<< x\n''' | code: b"},
		{"a.py", "s = \"'''\" # \"\"\"\n# %%\nt = \"'''\"", "code: s = \"'''\" # \"\"\" | code: t = \"'''\""},
		{"a.py", "s = '''\n# %%\nb", "code: s = ''' | code: b"},
		{"a.py", "if a:\n  # %%\n  b\n # %%\nc", "code: if a:\n  # %%\n  b | code: c"},
		{"a.py", "# %%\n# %%time\n# !ls\na", "code: # %%time\n# !ls\na"},
		{"a.py", jupytextHeader + "# %%\n# %%time\n# !ls\n# 5% off\na", "code: %%time\n!ls\n# 5% off\na"},
		{"a.py", jupytextHeader + "# %%\n# ! ls\n# !{sys.executable} -V\nif a:\n  # x = !ls\n# len?\n# ?len\n# ls -l", "code: ! ls\n!{sys.executable} -V\nif a:\n  x = !ls\nlen?\n?len\nls -l"},
		{"a.py", jupytextHeader + "# %%\n# %time f(1, \\\n#   2)\n# note", "code: %time f(1, \\\n  2)\n# note"},
		{"a.py", jupytextHeader + "# %%\n# # !rm a\n# # ls\n# %a # noescape\n# is it so?\n# ls = 1", "code: # !rm a\n# ls\n# %a # noescape\n# is it so?\n# ls = 1"},
		{"a.py", jupytextHeader + "# %% language=\"bash\"\n# echo hi", "code: %%bash\necho hi"},
		{"a.py", "# ---\n# Notes\n# ---\na", "code: # ---\n# Notes\n# ---\na"},
		{"a.py", "# -*- coding: cp1251 -*-\n'\xe4\xe0'", "code: # -*- coding: cp1251 -*-\n'да'"},
		{"a.js", "// %%\na\n# %% tags=[\"t\"]\nb\n//%% [markdown]\n// text", "code: a | code[t]: b | markdown: text"},
		{"a.js", "s = `\n// %%\n`\n/*\n// %%\n*/\nr = /`/\n// %%\nt = ``", "code: s = `\n// %%\n`\n/*\n// %%\n*/\nr = /`/ | code: t = ``"},
	} {
		if nb, notes := mustParse(t, c.name, c.text); outline(nb) != c.want || notes != "" {
			t.Errorf("%q:\n got %q with notes %q\nwant %q", c.text, outline(nb), notes, c.want)
		}
	}
}

func TestWhichScriptsAreWhole(t *testing.T) {
	for text, want := range map[string]bool{
		"\n\na = (b\n  != c)\n'''\n%time\n'''":       true,
		"try: get_ipython()\nexcept NameError: pass": true,
		"get_ipython().system('ls')":                 false,
		"a\n%time b":                                 false,
		"files = !ls":                                false,
		"# %%\na":                                    false,
		jupytextHeader + "a":                         false,
	} {
		nb, _ := mustParse(t, "a.py", text)
		if got := nb.Whole != nil; got != want || got && nb.Whole.Source != text {
			t.Errorf("%q: whole is %v, with the cells %q", text, got, outline(nb))
		}
	}
}

func TestScriptRefusals(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"a.py", "a\n<<<<<<< HEAD\nb\n=======\nc\n>>>>>>> main\n", "line 2 has a Git merge conflict"},
		{"a.py", "a\n# %% tags=[parameters]\n", `line 2: cannot read "tags=[parameters]"`},
		{"a.py", "# coding: shift_jis\n'\x82\xa0'", "shift_jis"},
		{"a.py", "# %% " + strings.Repeat("{ ", 1<<20), "longer than 4 KiB"},
		{"a.R", "x <- 1", "a .r file is neither"},
	} {
		if _, _, err := Parse(c.name, []byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.80q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestScriptsSplitAtMarkersOnly(t *testing.T) {
	statements := rapid.SampledFrom([]string{
		"a = 1", "# note", "'''\n# %%\n'''", `"\"'''"`, "if a:\n    # %%\n    b", "a %% b", "\"\"\"\\\"\"\"\n#%%\n\"\"\"", "é = '#'",
	})
	rapid.Check(t, func(t *rapid.T) {
		var want, got []string
		text := ""
		for range rapid.IntRange(0, 6).Draw(t, "cells") {
			want = append(want, strings.Join(rapid.SliceOfN(statements, 1, 4).Draw(t, "code"), "\n"))
			text += rapid.StringMatching(`# ?%%( [A-Z][a-z']*)? *\n+`).Draw(t, "marker") + want[len(want)-1] + "\n"
		}
		nb, _, err := Parse("a.py", []byte(strings.ReplaceAll(text, "\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline"))))
		if err != nil {
			t.Fatal(err)
		}
		for _, cell := range nb.Cells {
			got = append(got, cell.Source)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func FuzzScript(f *testing.F) {
	f.Add(false, []byte(jupytextHeader+"# %% T [md] tags=['a'] {\"b\": 1}\n'''\nx\n'''\n# %% language=\"sh\"\n# %a"))
	f.Add(true, []byte("// %%\nr = /`/; s = `\n${1}`\n/* */"))
	f.Fuzz(func(t *testing.T, javascript bool, data []byte) {
		checkSettles(t, map[bool]string{false: "a.py", true: "a.js"}[javascript], data)
	})
}
