package notebook

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// fixture reads a file of testdata. Those in nbformat 4 were written by Python's nbformat.
func fixture(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func mustParse(t testing.TB, name, text string) (*Notebook, string) {
	t.Helper()
	nb, notes, err := Parse(name, []byte(text))
	if err != nil {
		t.Fatalf("%.200q: %v", text, err)
	}
	return nb, strings.Join(notes, "\n")
}

func withCells(minor int, cells string) string {
	return fmt.Sprintf(`{"nbformat": 4, "nbformat_minor": %d, "metadata": {}, "cells": [%s]}`, minor, cells)
}

func TestWritesWhatJupyterWrote(t *testing.T) {
	want := fixture(t, "jupyter.ipynb")
	for name, text := range map[string]string{
		"as it is":        want,
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(want, "\n", "\r\n"),
		"one line":        strings.ReplaceAll(want, "\n", ""),
		"source as text":  strings.Replace(want, "[\n    \"raw\"\n   ]", `"raw"`, 1),
		"escaped letters": strings.NewReplacer("é", `\u00e9`, "😀", `\ud83d\ude00`, "/", `\/`).Replace(want),
	} {
		for _, file := range []string{"a.ipynb", "A.IPYNB", "a.ipynb.txt", "a.py", "-"} {
			if nb, notes := mustParse(t, file, text); string(nb.Marshal()) != want || notes != "" {
				t.Errorf("%s in %s: notes %q, file\n%s", name, file, notes, nb.Marshal())
			}
		}
	}
}

func TestUpgradesAsJupyterDoes(t *testing.T) {
	nb, notes := mustParse(t, "a.ipynb", fixture(t, "format3.ipynb"))
	for i, cell := range nb.Cells {
		if !validID(cell.ID) {
			t.Errorf("cell %d has the id %q", i, cell.ID)
		}
		cell.ID = fmt.Sprint("cell-", i)
	}
	if got := string(nb.Marshal()); got != fixture(t, "format3-upgraded.ipynb") || notes != "" {
		t.Errorf("notes %q, file\n%s", notes, got)
	}
}

func TestKeepsWhatItDoesNotKnow(t *testing.T) {
	nb, _ := mustParse(t, "a.ipynb", `{"nbformat": 4, "nbformat_minor": 9, "top": 1, "metadata": {}, "cells": [
		{"id": "a", "cell_type": "future", "metadata": {}, "payload": 2},
		{"id": "b", "cell_type": "code", "metadata": {}, "source": "", "extra": 3, "outputs": [{"output_type": "future", "x": 4}]}]}`)
	for _, want := range []string{`"top": 1`, `"payload": 2`, `"extra": 3`, `"x": 4`, `"nbformat_minor": 9`} {
		if !bytes.Contains(nb.Marshal(), []byte(want)) {
			t.Errorf("lost %s", want)
		}
	}
}

func TestIDsFollowTheFormat(t *testing.T) {
	const cell = `{"cell_type": "raw", "metadata": {}, "source": ""%s}`
	old, notes := mustParse(t, "a.ipynb", withCells(4, fmt.Sprintf(cell, "")))
	old.Insert(0, NewCell(Code, "1"))
	if bytes.Contains(old.Marshal(), []byte(`"id"`)) || notes != "" {
		t.Errorf("nbformat 4.4 got ids or notes: %q\n%s", notes, old.Marshal())
	}
	var cells []string
	for _, id := range []string{"", "", `, "id": "kept"`, `, "id": "kept"`, `, "id": "a b"`, `, "id": 7`} {
		cells = append(cells, fmt.Sprintf(cell, id))
	}
	nb, notes := mustParse(t, "a.ipynb", withCells(2, strings.Join(cells, ",")))
	ids := map[string]bool{}
	for _, cell := range nb.Cells {
		ids[cell.ID] = validID(cell.ID)
	}
	if len(ids) != 6 || nb.Cells[2].ID != "kept" || nb.minor != 5 || !strings.Contains(notes, "cell ids (5)") {
		t.Errorf("ids %v, minor %d, notes %q", ids, nb.minor, notes)
	}
}

func TestRepairs(t *testing.T) {
	for _, c := range []struct{ cell, note, want string }{
		{`{"cell_type": "code", "source": "1"}`, `"outputs" is missing`, `"execution_count":null,"metadata":{},"outputs":[]`},
		{`{"cell_type": "Code", "source": "1"}`, `read the cell_type "Code"`, `"cell_type":"code"`},
		{`{"cell_type": "heading", "level": 2, "source": "a"}`, "heading", `["## a"]`},
		{`{"cell_type": "markdown", "source": "a", "outputs": []}`, "dropped the outputs", `"metadata":{},"source"`},
		{`{"cell_type": "raw", "source": "", "metadata": {"tags": "a, b"}}`, "read the tags", `"tags":["a","b"]`},
		{`{"cell_type": "raw", "source": "", "metadata": {"tags": ["a ", "a"]}}`, "read the tags", `"tags":["a"]`},
		{`{"cell_type": "code", "source": "", "metadata": {"collapsed": "no"}}`, `dropped the metadata "collapsed"`, `"metadata":{}`},
		{`{"cell_type": "code", "source": "", "outputs": [{"output_type": "odd"}]}`, `"odd"`, `"outputs":[]`},
		{`{"cell_type": "code", "source": "", "outputs": [{"output_type": "stream", "text": "a"}]}`, `"name" is missing`, `"name":"stdout"`},
	} {
		nb, notes := mustParse(t, "a.ipynb", withCells(4, c.cell))
		var got bytes.Buffer
		if err := json.Compact(&got, nb.Marshal()); err != nil || !strings.Contains(got.String(), c.want) || !strings.Contains(notes, c.note) {
			t.Errorf("%s: got %s with notes %q", c.cell, &got, notes)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	whole := fixture(t, "jupyter.ipynb")
	for text, want := range map[string]string{
		" \n":                "empty",
		whole[:len(whole)/3]: "cut off",
		strings.Replace(whole, "\n", "\r\n<<<<<<< HEAD\r\n", 1): "line 2 has a Git merge conflict",
		"404: Not Found":                      `starts with "404: Not Found"`,
		`[1]`:                                 "its JSON is a list",
		`{"name": "package"}`:                 `no "cells"`,
		`{"nbformat": 5, "cells": []}`:        "nbformat 5",
		`{"nbformat": 3}`:                     `"worksheets" is missing`,
		`{"nbformat": 3, "worksheets": [{}]}`: "worksheet 1",
		withCells(5, `7`):                     "cell 1: it is 7",
		withCells(5, `{"cell_type": "python", "source": ""}`): "must be code, markdown or raw",
		withCells(5, `{"cell_type": "code", "code": "1"}`):    `needs a "source"`,
		withCells(5, `{"cell_type": "code", "source": [1]}`):  `"source" is a list`,
		withCells(5, strings.Repeat("[", 1<<20)):              "nested more than 500 deep",
		withCells(5, strings.Repeat("0,", MaxCells)+"0"):      "more than 1000000 cells",
	} {
		if _, _, err := Parse("a.ipynb", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %q", text, err, want)
		}
	}
}

func TestLanguage(t *testing.T) {
	for metadata, want := range map[string]string{
		`{}`: "",
		`{"kernelspec": {"name": "conda-env-ml"}}`:                         "",
		`{"kernelspec": {"name": "python3"}}`:                              "python",
		`{"kernelspec": {"name": "x", "language": "Python3"}}`:             "python",
		`{"kernelspec": {"name": "x"}, "language_info": {"name": "node"}}`: "javascript",
		`{"kernelspec": {"name": "kern-node"}}`:                            "javascript",
		`{"kernelspec": {"name": "ir"}}`:                                   "r",
	} {
		nb, _ := mustParse(t, "a.ipynb", `{"cells": [], "metadata": `+metadata+`}`)
		if got := nb.Language(); got != want {
			t.Errorf("%s: got %q, want %q", metadata, got, want)
		}
	}
}

func TestAnyCellsSurviveSaving(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := &Notebook{Metadata: Object{}, minor: rapid.IntRange(0, 5).Draw(t, "minor")}
		for i, source := range rapid.SliceOf(rapid.String()).Draw(t, "sources") {
			cell := NewCell(rapid.SampledFrom([]string{Code, Markdown, Raw}).Draw(t, "type"), source)
			cell.Metadata["x"+source] = source
			if cell.Type == Code {
				cell.Outputs = []Object{{"output_type": Stream, "name": "stdout", "text": source}}
			}
			want.Insert(i, cell)
		}
		got, notes, err := Parse("a.ipynb", want.Marshal())
		if err != nil || notes != nil || !bytes.Equal(got.Marshal(), want.Marshal()) ||
			!slices.EqualFunc(got.Cells, want.Cells, func(a, b *Cell) bool { return a.Source == b.Source && a.ID == b.ID }) {
			t.Fatalf("notes %q, error %v", notes, err)
		}
	})
}

// checkSettles checks that whatever can be read is written as a notebook that needs no repair.
func checkSettles(t *testing.T, name string, data []byte) {
	nb, _, err := Parse(name, data)
	if err != nil {
		return
	}
	saved := nb.Marshal()
	again, notes, err := Parse("a.ipynb", saved)
	if err != nil || notes != nil || !bytes.Equal(again.Marshal(), saved) {
		t.Fatalf("notes %q, error %v, file\n%s", notes, err, saved)
	}
}

func FuzzNotebook(f *testing.F) {
	f.Add([]byte(fixture(f, "jupyter.ipynb")))
	f.Add([]byte(fixture(f, "format3.ipynb")))
	f.Add([]byte(withCells(2, `{"cell_type": "heading", "id": "a", "metadata": {"tags": "a"}}`)))
	f.Fuzz(func(t *testing.T, data []byte) { checkSettles(t, "a.ipynb", data) })
}
