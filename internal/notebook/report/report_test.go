package report

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/notebook"
)

// body renders a notebook of one cell, and returns the page from its main element on.
func body(t *testing.T, metadata, cell string) string {
	t.Helper()
	nb, _, err := notebook.Parse("a.ipynb", []byte(`{"metadata": {`+metadata+`}, "cells": [{`+cell+`}]}`))
	if err != nil {
		t.Fatal(err)
	}
	_, main, found := strings.Cut(string(Render(nb, Options{ReadFile: func(name string) ([]byte, error) {
		if name != "a b.png" {
			return nil, fs.ErrNotExist
		}
		return []byte("file"), nil
	}})), "<main>")
	if !found {
		t.Fatal("the page has no main element")
	}
	return main
}

func showing(data string) string {
	return `"cell_type": "code", "source": "x", "outputs": [{"output_type": "display_data", "data": {` + data + `}}]`
}

func TestShows(t *testing.T) {
	for cell, want := range map[string]string{
		`"cell_type": "markdown", "source": "| a |\n|---|\n| $x_1 * y_2 * z$ |"`:                                      `<td><code class="tex">$x_1 * y_2 * z$</code></td>`,
		`"cell_type": "markdown", "source": "$5 or *$6*"`:                                                             "$5 or <em>$6</em>",
		`"cell_type": "markdown", "source": "![](attachment:a.png)", "attachments": {"a.png": {"image/png": "AAAA"}}`: `src="data:image/png;base64,AAAA"`,
		`"cell_type": "markdown", "source": "![](a%20b.png)"`:                                                         `src="data:image/png;base64,ZmlsZQ=="`,
		`"cell_type": "markdown", "source": "![](https://example.com/a.png)"`:                                         "[picture: https://example.com/a.png]",
		`"cell_type": "code", "source": "if a < 1: # if"`:                                                             `<span class="keyword">if</span> a &lt; <span class="number">1</span>: <span class="comment"># if</span>`,
		showing(`"text/html": "<b style='color: red; position: fixed'>a</b>", "text/plain": "b"`):                     `<b style="color: red">a</b>`,
		showing(`"text/html": "<div></div><script>draw()</script>", "image/png": "AAAA\n"`):                           `src="data:image/png;base64,AAAA"`,
		showing(`"text/html": "</div></section><table><tr><td>a"`):                                                    `<div class="output rich"><div><table><tbody><tr><td>a</td></tr></tbody></table></div></div></section>`,
		showing(`"text/plain": "10%\r20%\r\n\u001b[1;31m<b>\u001b[0m \u001b[38;5;196mxy\b"`):                          "\n20%\n" + `<span style="color:#cf222e;font-weight:600;">&lt;b&gt;</span> <span style="color:#ff0000;">x</span></pre>`,
		showing(`"application/pdf": "AAAA"`):                                                                          "Open the notebook",
	} {
		if got := body(t, "", cell); !strings.Contains(got, want) {
			t.Errorf("%s:\n got %s\nwant %s", cell, got, want)
		}
	}
}

func TestOutputCannotAct(t *testing.T) {
	const markup = `<script>go()</script><img src=x onerror=go()><a href='javascript:go()'>a</a><iframe src='//example.com'></iframe>` +
		`<style>@import '//example.com';</style><meta http-equiv=refresh content=0><svg onload=go()></svg><form action=x></form>`
	for _, mime := range []string{"text/html", "text/markdown", "text/plain", "image/svg+xml", "image/png", "application/javascript"} {
		got := body(t, "", showing(`"`+mime+`": "`+markup+`"`))
		if !strings.Contains(got, `class="output`) {
			t.Errorf("%s gave no output to check: %s", mime, got)
		}
		for _, banned := range []string{"<script", "<iframe", "<style", "<meta", "<svg", "<form", `src="x"`, `onerror="`, `href="javascript`} {
			if strings.Contains(got, banned) {
				t.Errorf("%s kept %s: %s", mime, banned, got)
			}
		}
	}
}

func TestOutputWidgetsInsideLayouts(t *testing.T) {
	got := body(t, `"widgets": {"`+notebook.WidgetStateType+`": {"state": {
		"box": {"state": {"children": ["IPY_MODEL_slider", "IPY_MODEL_out", "IPY_MODEL_box"]}},
		"slider": {"state": {"description": "size", "value": 3}},
		"out": {"state": {"outputs": [{"output_type": "stream", "name": "stdout", "text": "captured"}]}}}}}`,
		showing(`"`+notebook.WidgetViewType+`": {"model_id": "box"}, "text/plain": "VBox()"`))
	if strings.Count(got, "captured") != 1 || !strings.Contains(got, "size 3") || strings.Contains(got, "VBox") {
		t.Error(got)
	}
}

func TestPicturesAreEmbeddedOnlyUpToALimit(t *testing.T) {
	m := newMarkup(func(string) ([]byte, error) { return []byte("file"), nil })
	m.embedded = maxEmbedded
	got := m.markdown("![](a.png) ![](a.png)", &notebook.Cell{})
	if strings.Count(got, "<img") != 1 || !strings.Contains(got, "[picture: a.png]") {
		t.Error(got)
	}
}
