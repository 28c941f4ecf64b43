package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/browserlib"
	"github.com/kern-kernel/kern-kernel/internal/notebook"
	"github.com/kern-kernel/kern-kernel/internal/pyjson"
)

// chart is the description of one chart, and the library that draws it.
type chart struct {
	library string
	json    []byte
}

// chartsOf finds the charts of a bundle. A report runs no script of a notebook's, so it reads the
// description out of the HTML that Altair and plotly's to_html write.
func chartsOf(data notebook.Object) (charts []chart) {
	for _, mime := range slices.Backward(slices.Sorted(maps.Keys(data))) {
		library := ""
		if strings.HasPrefix(mime, "application/vnd.plotly.v") {
			library = browserlib.Plotly
		} else if strings.HasPrefix(mime, "application/vnd.vega") {
			library = browserlib.Vega
		}
		if text, isText := data[mime].(string); library != "" && isText {
			return []chart{{library, []byte(text)}}
		} else if library != "" {
			return []chart{{library, pyjson.Compact(nil, data[mime])}}
		}
	}
	source := notebook.Text(data, "text/html")
	for _, call := range strings.Split(source, "Plotly.newPlot(")[1:] {
		if values := arguments(call); len(values) >= 3 {
			charts = append(charts, chart{browserlib.Plotly, fmt.Appendf(nil, `{"data":%s,"layout":%s}`, values[1], values[2])})
		}
	}
	if strings.Contains(source, "vegaEmbed(") {
		for _, call := range strings.Split(source, "  })(")[1:] {
			if values := arguments(call); len(values) == 2 {
				charts = append(charts, chart{browserlib.Vega, values[0]})
			}
		}
	}
	return charts
}

// arguments returns the JSON values that text starts with, which have commas between them.
func arguments(text string) (values []json.RawMessage) {
	decoder := json.NewDecoder(strings.NewReader("[" + text))
	_, err := decoder.Token()
	for err == nil {
		var value json.RawMessage
		err = decoder.Decode(&value)
		if err == nil {
			values = append(values, value)
		}
	}
	return values
}

// charts leaves a place for each of the bundle's charts, and reports whether it has any. report.js
// replaces all that is in such a place with a frame.
func (p *page) charts(data, metadata notebook.Object) bool {
	if p.noScripts {
		return false
	}
	charts := chartsOf(data)
	if len(charts) == 0 {
		return false
	}
	if around := p.markup.html(notebook.Text(data, "text/html"), nil); around != "" {
		fmt.Fprintf(p, `<div class="output rich">%s</div>`, around)
	}
	standIn := picture(data, metadata)
	if standIn == "" {
		standIn = `<span class="absent">This chart needs JavaScript.</span>`
	}
	for _, c := range charts {
		p.libraries[c.library] = true
		fmt.Fprintf(p, `<div class="output">%s<script type="application/json" data-chart="%s">%s</script></div>`,
			standIn, c.library, bytes.ReplaceAll(c.json, []byte("<"), []byte(`\u003c`)))
		standIn = ""
	}
	return true
}
