// Package browserlib holds the scripts that both the page and a report run in a browser: the libraries
// that draw formulas and charts, and the code that calls them.
//
// The libraries stay compressed, and nothing reads them until an output needs one, since this binary is
// also each box's first process. scripts/browser_libraries.py makes them from lib/packages.json.
package browserlib

import (
	"bytes"
	"compress/gzip"
	"embed"
	"io"
)

// The names of the files.
const (
	KaTeX      = "katex.js"
	KaTeXStyle = "katex.css"
	Plotly     = "plotly.js"
	Vega       = "vega.js"
	// Frame runs inside the sandboxed frame of one output.
	Frame = "frame.js"
	// TeX is a module that typesets an element with KaTeX.
	TeX = "tex.js"
)

//go:embed lib/*.gz frame.js tex.js
var files embed.FS

// Gzipped returns a library as it is stored, or nil if name is not one.
func Gzipped(name string) []byte {
	content, _ := files.ReadFile("lib/" + name + ".gz")
	return content
}

// Text returns a file's content, or nil if there is no such file.
func Text(name string) []byte {
	reader, err := gzip.NewReader(bytes.NewReader(Gzipped(name)))
	if err != nil {
		content, _ := files.ReadFile(name)
		return content
	}
	content, _ := io.ReadAll(reader) // a test checks each library
	return content
}
