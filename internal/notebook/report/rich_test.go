package report

import (
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/notebook"
)

const (
	plotlyOutput = `"application/vnd.plotly.v1+json": {"data": [{"name": "</script><!--"}]}`
	texOutput    = `"text/latex": "$a<b$", "text/plain": "<Math>"`
)

func TestAReportHasOnlyTheLibrariesThatItUses(t *testing.T) {
	for data, want := range map[string]string{
		`"text/plain": "$a$"`: "",
		texOutput:             "katex.js",
		plotlyOutput:          "plotly.js",
		`"text/html": "<script>Plotly.newPlot( \"id\", [{}], {}, {} )</script>"`:              "plotly.js",
		`"application/vnd.vegalite.v6.json": {}`:                                              "vega.js",
		`"text/html": "<script>(function() { vegaEmbed(a)\n  })({\"a\": 1}, {});\n</script>"`: "vega.js",
	} {
		got := body(t, "", showing(data))
		for _, library := range []string{"katex.js", "plotly.js", "vega.js"} {
			if strings.Contains(got, `data-library="`+library) != (library == want) {
				t.Errorf("%s: %s is there or not, wrongly", data, library)
			}
		}
		if strings.Contains(got, "<!--") || want == "" && strings.Contains(got, "<script") {
			t.Errorf("%s: %.500s", data, got)
		}
	}
}

func TestNoScripts(t *testing.T) {
	cells := "{" + showing(plotlyOutput) + "}, {" + showing(texOutput) + `}, {"cell_type": "markdown", "source": "$c$"}`
	nb, _, err := notebook.Parse("a.ipynb", []byte(`{"metadata": {}, "cells": [`+cells+`]}`))
	if err != nil {
		t.Fatal(err)
	}
	got := string(Render(nb, Options{NoScripts: true}))
	if strings.Contains(got, "script") || !strings.Contains(got, "$a&lt;b$") || !strings.Contains(got, "$c$") {
		t.Error(got)
	}
}

func TestStyleSheetsStayInTheirOutput(t *testing.T) {
	const rule = `#T_1, .a > b[c="}"] { background: linear-gradient(90deg, red 5%, #fff 5%) }`
	if got := scopedSheet("<style>" + rule + "/* } */</style><p>"); got != "<style>@scope {"+rule+" }</style>" {
		t.Error(got)
	}
	for _, sheet := range []string{
		"} body { color: red } a {", "a { b: ( } ) }", "a {", `a { b: "`, "a { b: url(c) }", `a { b: \75rl(c) }`, "a { b: URL(c d) }",
		`a { b: image-set("c" 1x) }`, `@import "a";`, "a {} </style><input>", "a {} /*",
	} {
		if got := scopedSheet("<style>" + sheet + "</style>"); got != "" {
			t.Errorf("%s gave %s", sheet, got)
		}
	}
}

func FuzzSheetsAndCharts(f *testing.F) {
	f.Add(`<style>a { b: c("}") } /* */</style>`)
	f.Add(`Plotly.newPlot("a", [], {}) vegaEmbed(  })({}, {})`)
	f.Fuzz(func(t *testing.T, source string) {
		chartsOf(notebook.Object{"text/html": source})
		if sheet := scopedSheet(source); sheet != "" && strings.Count(sheet, "<") != 2 {
			t.Errorf("%q gave %q", source, sheet)
		}
	})
}
